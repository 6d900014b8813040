// What the findings mean for the bias, as a refusal and as a warning.
#include "base/util.h"
#include "stats/bias/outliers/outliers.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#define LEAST_INFLUENCE 0.01 // eV per atom
#define MOST_PHYSICAL 20.0   // eV per atom, beyond what labels differ by for any sound reason
#define LEAST_GROSS 1.0      // eV per atom
enum { NAMED_FAULTS = 3 };

typedef struct {
    char *text;
    size_t size;
} Line;

__attribute__((format(printf, 2, 3))) static void say(Line line, const char *format, ...) {
    const size_t used = strlen(line.text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.text + used, line.size - used, format, arguments);
    va_end(arguments);
}

// A long name loses its middle, so that the advice after it still fits.
static void say_name(Line line, const char *name) {
    enum { END = 120 };
    const size_t length = strlen(name);
    if (length <= 2 * (size_t)END)
        say(line, "%s", name);
    else
        say(line, "%.*s...%s", END, name, name + length - END);
}

static bool is_influential(const Result *result) {
    const Findings *findings = result->findings;
    return findings_any_apart(findings) && !(findings->shift <= LEAST_INFLUENCE) &&
           !(findings->shift <= findings->sound_rmse) &&
           (result->mode == MODE_CHANGE || findings->worst_residual > MOST_PHYSICAL);
}

// Whether there must be a fault among the frames that are not listed.
static bool has_conflict(const Findings *findings) {
    return fabs(findings->worst_kept.residual) > MOST_PHYSICAL;
}

bool outliers_spoil_fit(const Result *result) {
    return result->findings && (is_influential(result) || has_conflict(result->findings));
}

static void say_faults(Line line, const Findings *findings) {
    const int64_t total = findings->systems_apart + findings->frames_apart;
    if (findings->systems_apart)
        say(line, "%" PRId64 " system%s%s", findings->systems_apart,
            findings->systems_apart == 1 ? "" : "s", findings->frames_apart ? " and " : "");
    if (findings->frames_apart)
        say(line, "%" PRId64 " frame%s", findings->frames_apart,
            findings->frames_apart == 1 ? "" : "s");
    say(line, " stand%s apart, in eV per atom:", total == 1 ? "s" : "");
    int named = 0;
    for (int systems = 0, frames = 0; named < NAMED_FAULTS; named++) {
        while (frames < findings->frame_count && !findings->frames[frames].apart)
            frames++;
        const RankedResidual *system =
            systems < findings->system_count ? findings->systems + systems : NULL;
        const RankedResidual *frame =
            frames < findings->frame_count ? findings->frames + frames : NULL;
        const RankedResidual *next =
            !frame || (system && fabs(system->residual) >= fabs(frame->residual)) ? system : frame;
        if (!next)
            break;
        say(line, "%s", named ? ", " : " ");
        say_name(line, next->name);
        if (next == frame)
            say(line, " frame %" PRId64, frame->number);
        say(line, " (%+.3g)", next->residual);
        ++*(next == frame ? &frames : &systems);
    }
    if (total > named)
        say(line, " and %" PRId64 " more", total - named);
}

static void say_influence(Line line, const Findings *findings) {
    say(line,
        "; this bends the fit, and moves the other frames by %.3g eV per atom, where their own "
        "RMSE "
        "is %.3g",
        findings->shift, findings->sound_rmse);
}

static void say_conflict(Line line, const Findings *findings) {
    say(line, "the labels contradict each other, and too few agree to tell which are wrong: ");
    say_name(line, findings->worst_kept.name);
    say(line, " frame %" PRId64 " is %+.3g eV per atom from the fit", findings->worst_kept.number,
        findings->worst_kept.residual);
}

bool outliers_check_fit(const Result *result, Error *error) {
    if (!outliers_spoil_fit(result))
        return true;
    char text[sizeof error->message] = "";
    const Line line = {text, sizeof text};
    if (is_influential(result)) {
        say_faults(line, result->findings);
        say_influence(line, result->findings);
        say(line, ". List the faults with --outliers FILE, then leave them out with --exclude-from "
                  "FILE");
    } else {
        say_conflict(line, result->findings);
        say(line, ". Check their units, and leave the wrong ones out with --exclude");
    }
    return FAIL(error, "%s; or keep them with --no-outliers", text);
}

static void say_suspects(Line line, const SuspectSystems *suspects, const char *remark) {
    if (!suspects->systems)
        return;
    say(line, "%s%" PRId64 " system%s (%s", *line.text ? "; " : "", suspects->systems,
        suspects->systems == 1 ? "" : "s", suspects->systems == 1 ? "" : "such as ");
    say_name(line, suspects->worst.name);
    say(line, ") %s", remark);
}

bool outliers_warning(const Result *result, char *text, size_t size) {
    const Findings *findings = result->findings;
    const Line line = {text, size};
    *text = '\0';
    if (!findings)
        return false;
    if (findings_any_apart(findings)) {
        say_faults(line, findings);
        if (is_influential(result))
            say_influence(line, findings);
        say(line, "; --outliers FILE lists the faults for --exclude-from");
    }
    if (has_conflict(findings)) {
        say(line, "%s", *text ? "; " : "");
        say_conflict(line, findings);
    }
    say_suspects(line, &findings->varied,
                 "may be another phase or kind of system, or have an offset: far from the rest, "
                 "but not listed");
    if (fabs(findings->unchecked.worst.residual) > LEAST_GROSS && !has_conflict(findings))
        say_suspects(line, &findings->unchecked,
                     "may be wrong: some lie over 1 eV per atom from the fit, and too few agree to "
                     "tell which");
    return *text != '\0';
}
