# Turns a --help text into a man page. The text is paragraphs: usage, description, options, and the
# exit status. The variables are page, version, and related, a list of other pages.

# Not gsub, in whose replacement each awk reads backslashes its own way.
function escaped(text,    out, i, c) {
    for (i = 1; (c = substr(text, i, 1)) != ""; i++)
        out = out (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c)
    return "\\&" out
}

function add(to, line) {
    section = to
    body[to] = body[to] line "\n"
}

BEGIN {
    section = "SYNOPSIS"
    # An option, and its argument: capitals, or words with bars between them.
    option = "--[a-z0-9-]+( [A-Z][^ a-z]*[^ a-z,]| [A-Z]| [a-z]+[|][^ ]*)?"
}

/^$/ {
    if (section == "DESCRIPTION" || section == "OPTIONS")
        gap = ".PP\n"
    else
        section = "DESCRIPTION"
    next
}

section == "SYNOPSIS" {
    add(section, escaped(substr($0, length("Usage: ") + 1)))
    next
}

{ line = $0; sub(/^ +/, "", line) }

# A line that is indented further goes on with the option above, whatever it starts with.
/^(  |      )-/ && match(line " ", "^(-[A-Za-z], )?" option "(, " option ")* ") {
    add("OPTIONS", ".TP\n\\fB" escaped(substr(line, 1, RLENGTH - 1)) "\\fR")
    line = substr(line, RLENGTH)
    sub(/^ +/, "", line)
    gap = ""
}

sub(/^Exit status: /, "", line) {
    section = "EXIT STATUS"
    gap = ""
}

line != "" {
    add(section, gap escaped(line))
    gap = ""
    if (section == "DESCRIPTION")
        summary = summary " " line
}

END {
    sub(/[.:,]( .*)?$/, "", summary)
    printf ".TH %s 1 \"\" \"%s\"\n.nh\n.ad l\n", toupper(page), version
    printf ".SH NAME\n%s \\- %s\n", page, escaped(tolower(substr(summary, 2, 1)) substr(summary, 3))
    printf ".SH SYNOPSIS\n.nf\n%s.fi\n", body["SYNOPSIS"]
    count = split("DESCRIPTION,OPTIONS,EXIT STATUS", titles, ",")
    for (i = 1; i <= count; i++)
        printf ".SH %s\n%s", titles[i], body[titles[i]]
    print ".SH SEE ALSO"
    count = split(related, pages, " ")
    for (i = 1; i <= count; i++)
        if (pages[i] != page)
            printf ".BR %s (1),\n", pages[i]
    print "and the manual in\n.IR share/doc/dpstats ,\nbeside the folder of the programs."
}
