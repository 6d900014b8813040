#include "tools/cli/options.h"

#include "base/text.h"
#include "base/util.h"
#include "tools/cli/cli.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MAX_OPTIONS = 128,
    FIRST_CODE = 256, // getopt's answer for the first option; lower ones are letters
    HELP_COLUMN = 26,
};

void option_refuse(const Option *option, const char *text, const char *what, ...) {
    char expected[256];
    va_list arguments;
    va_start(arguments, what);
    vsnprintf(expected, sizeof expected, what, arguments);
    va_end(arguments);
    cli_usage_error("--%s takes %s, not '%s'", option->name, expected, text);
}

void option_flag(const Option *option, char *text) {
    (void)text;
    *(bool *)option->value = true;
}

void option_text(const Option *option, char *text) {
    *(const char **)option->value = text;
}

void option_choice(const Option *option, char *text) {
    char list[128] = "";
    for (const char *choice = option->argument; *choice; choice += *choice == '|') {
        const size_t length = strcspn(choice, "|"), used = strlen(list);
        if (strlen(text) == length && strncmp(choice, text, length) == 0) {
            option_text(option, text);
            return;
        }
        const char *before = !used ? "" : choice[length] ? ", " : " or ";
        snprintf(list + used, sizeof list - used, "%s%.*s", before, (int)length, choice);
        choice += length;
    }
    option_refuse(option, text, "%s", list);
}

void option_texts(const Option *option, char *text) {
    Words *words = option->value;
    Error error;
    if (!ARENA_PUSH(&cli.arena, words->items, words->count, text, &error))
        exit(cli_finish(false, &error));
}

void option_integer(const Option *option, char *text) {
    char *end = NULL;
    double real = -1;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    bool valid = !errno && end > text && !*end && !strchr(text, '-');
    if (!valid && text_to_number(text, &real) && real >= 0 && real <= 0x1p53) { // such as 1e6
        value = (uint64_t)real;
        valid = real == floor(real);
    }
    if (valid && value >= option->least && value <= option->most)
        *(uint64_t *)option->value = value;
    else if (option->most < INT64_MAX)
        option_refuse(option, text, "a number from %" PRIu64 " to %" PRIu64, option->least,
                      option->most);
    else
        option_refuse(option, text, "a whole number from %" PRIu64 " up", option->least);
}

void option_fraction(const Option *option, char *text) {
    double *value = option->value;
    if (!text_to_number(text, value) || *value <= 0 || *value >= 1)
        option_refuse(option, text, "a number between 0 and 1");
}

void option_size(const Option *option, char *text) {
    static const char UNITS[] = "KMGT";
    char *end = NULL;
    double bytes = strtod(text, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
    bool valid =
        !*end ||
        (unit && (!end[1] || strcasecmp(end + 1, "B") == 0 || strcasecmp(end + 1, "iB") == 0));
    if (unit)
        bytes = ldexp(bytes, 10 * (int)(unit - UNITS + 1));
    if (!valid || !(bytes >= KIB && bytes < 1e18))
        option_refuse(option, text, "a size such as 512M or 4G");
    *(size_t *)option->value = (size_t)bytes;
}

void option_part(const Option *option, char *text) {
    char *end = NULL;
    long number = strtol(text, &end, 10);
    long count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
    if (*end || number < 1 || number > count || (uint64_t)count > option->most)
        option_refuse(option, text, "I/N with I from 1 to N, and N up to %" PRIu64, option->most);
    *(PartNumber *)option->value = (PartNumber){.number = (int)number, .count = (int)count};
}

Words options_parse(Option *const *tables, int argc, char **argv) {
    Option *by_code[FIRST_CODE + MAX_OPTIONS] = {0};
    struct option names[MAX_OPTIONS + 1] = {0};
    char letters[2 * MAX_OPTIONS + 1] = "", *letter = letters;
    for (int count = 0; *tables; tables++)
        for (Option *option = *tables; option->name; option++, count++) {
            assert(count < MAX_OPTIONS);
            const int code = option->letter ? option->letter : FIRST_CODE + count;
            by_code[code] = option;
            names[count] =
                (struct option){.name = option->name,
                                .has_arg = option->argument ? required_argument : no_argument,
                                .val = code};
            if (option->letter)
                letter += sprintf(letter, "%c%s", option->letter, option->argument ? ":" : "");
        }
    for (int code; (code = getopt_long(argc, argv, letters, names, NULL)) != -1;) {
        Option *option = by_code[code];
        if (!option)
            cli_exit_with_hint(); // getopt has said why
        option->given = true;
        option->parse(option, optarg);
    }
    return (Words){.items = argv + optind, .count = argc - optind};
}

const Option *options_find(const Option *table, const char *name) {
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

void option_print_help(const Option *option) {
    static int column; // 0 unless the last option shares this one's line
    if (column)
        column += printf(", ");
    else
        column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
    column += printf("--%s%s%s", option->name, option->argument ? " " : "",
                     option->argument ? option->argument : "");
    if (!option->help)
        return;
    if (column >= HELP_COLUMN)
        putchar('\n');
    printf("%*s%s\n", HELP_COLUMN - (column < HELP_COLUMN ? column : 0), "", option->help);
    column = 0;
}
