#include "tools/cli/progress_bar.h"

#include "base/machine.h"
#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct {
    const char *program;
    bool quiet, terminal, visible;
    int reports;
    double start, next;
} bar;

static int format_duration(char *text, size_t size, double seconds) {
    long whole = (long)MIN(seconds + 0.5, 1e9);
    if (whole >= 3600)
        return snprintf(text, size, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
    return whole >= 60 ? snprintf(text, size, "%ld min %02ld s", whole / 60, whole % 60)
                       : snprintf(text, size, "%ld s", whole);
}

void progress_bar_format(char *text, size_t size, int width, int64_t frames, double fraction,
                         double seconds) {
    static const char FULL[] = "########################################";
    char picture[64] = "";
    char share[16] = "";
    char left[48] = "";
    if (fraction > 0) {
        fraction = MIN(fraction, 1);
        width = MIN(width, (int)sizeof FULL - 1);
        if (width > 0)
            snprintf(picture, sizeof picture, "[%-*.*s] ", width, (int)(fraction * width), FULL);
        snprintf(share, sizeof share, "%d%%, ", (int)(100 * fraction));
        int used = snprintf(left, sizeof left, ", ");
        used += format_duration(left + used, sizeof left - used, seconds * (1 / fraction - 1));
        snprintf(left + used, sizeof left - used, " left");
    }
    double rate = (double)frames / seconds;
    snprintf(text, size, "%s%s%" PRId64 " frames, %.*f frames/s%s", picture, share, frames,
             rate < 10 ? 2 : 0, rate, left);
}

static bool due(void *context) {
    (void)context;
    return !bar.quiet && machine_seconds() >= bar.next;
}

static void report(void *context, int64_t frames, double fraction) {
    (void)context;
    char text[200];
    double now = machine_seconds();
    double seconds = now - bar.start;
    if (!bar.terminal) {
        // The first report only starts the count of the total. Lines then thin out to one in 5 min.
        bar.next = now + (bar.reports ? CLAMP(seconds, 10, 300) : 3);
        progress_bar_format(text, sizeof text, 0, frames, fraction, seconds);
        if (bar.reports++)
            fprintf(stderr, "%s: %s\n", bar.program, text);
        return;
    }
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    int columns = window.ws_col ? window.ws_col : 80;
    progress_bar_format(text, sizeof text, columns - 62, frames, fraction, seconds);
    bar.next = now + 0.2;
    flockfile(stderr);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, text);
    bar.visible = true;
    funlockfile(stderr);
}

Progress progress_bar_start(const char *program, bool quiet) {
    bar.program = program;
    bar.quiet = quiet;
    bar.terminal = isatty(STDERR_FILENO);
    bar.start = machine_seconds();
    bar.next = bar.start + (bar.terminal ? 0.5 : 2);
    return (Progress){.due = due, .report = report};
}

void progress_bar_clear(void) {
    flockfile(stderr);
    if (bar.visible)
        fputs("\r\033[K", stderr);
    bar.visible = false;
    funlockfile(stderr);
}
