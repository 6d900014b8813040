#include "stats/bias/report_plots.h"

#include "base/elements.h"
#include "base/util.h"

#include <inttypes.h>
#include <math.h>

enum { LEFT = 56, TOP = 10, WIDTH = 300, HEIGHT = 240 };

// The lanthanides and actinides get two rows of their own, below a gap.
static void place_element(int number, int *row, int *column) {
    static const int LAST[] = {0, 2, 10, 18, 36, 54, 86, 118};
    for (*row = 1; number > LAST[*row];)
        ++*row;
    int place = number - LAST[*row - 1], from_right = LAST[*row] - number;
    *column = place <= (*row == 1 ? 1 : 2) ? place : 18 - from_right;
    if (*row >= 6 && place >= 3 && place <= 17) {
        *row += 3;
        *column = place;
    }
}

void plot_periodic_table(const Result *result, FILE *out) {
    const TypeResult *by_number[1 + ELEMENT_COUNT] = {0};
    double most = 1;
    for (const TypeResult *type = result->types; type < result->types + result->type_count;
         type++) {
        by_number[element_number(type->name)] = type;
        most = fmax(most, (double)type->atoms);
    }
    fputs("<div class=elements>", out);
    for (int number = 1; number <= ELEMENT_COUNT; number++) {
        const TypeResult *type = by_number[number];
        int row = 0, column = 0;
        place_element(number, &row, &column);
        fprintf(out, "<div style='grid-area:%d/%d", row, column);
        if (!type || !type->atoms) {
            fprintf(out, "' class=%s><b>%s</b></div>", type ? "absent" : "unknown",
                    element_symbol(number));
            continue;
        }
        double atoms = (double)type->atoms,
               shift = type->bias - (isnan(type->old_bias) ? 0 : type->old_bias);
        int thousands = atoms < 1e4 ? 0 : MIN((int)(log10(atoms) - 1) / 3, 3);
        fprintf(out,
                ";background:hsl(210 70%% %.0f%%)' title='%" PRId64 " atoms in %" PRId64
                " frames'><b>%s</b>%.0f%.*s<br>%+.*f</div>",
                95 - 25 * log1p(atoms) / log1p(most), type->atoms, type->frames,
                element_symbol(number), atoms / pow(1e3, thousands), thousands > 0,
                &" kMG"[thousands],
                fabs(shift) < 10     ? 3
                : fabs(shift) < 1000 ? 1
                                     : 0,
                shift);
    }
    fputs("</div>", out);
}

// Enough digits to tell the ends of the range apart.
static void write_tick(double value, double low, double high, FILE *out) {
    int digits = 3 + (int)fmax(0, log10(fmax(fabs(low), fabs(high)) / (high - low)));
    fprintf(out, ">%.*g</text>", MIN(digits, 12), value);
}

static void begin_plot(const Histogram *along, const char *label, const char *side, FILE *out) {
    fprintf(out,
            "<figure><svg viewBox='0 0 %d %d' role=img><rect class=frame x=%d y=%d width=%d "
            "height=%d />",
            LEFT + WIDTH + 30, TOP + HEIGHT + 40, LEFT, TOP, WIDTH, HEIGHT);
    for (int i = 0; i <= 2; i++) {
        fprintf(out, "<text x=%d y=%d text-anchor=middle", LEFT + i * WIDTH / 2, TOP + HEIGHT + 15);
        write_tick(along->low + i * (along->high - along->low) / 2, along->low, along->high, out);
    }
    fprintf(out, "<text x=%d y=%d text-anchor=middle>%s</text>", LEFT + WIDTH / 2,
            TOP + HEIGHT + 34, label);
    fprintf(out, "<text transform='translate(14 %d) rotate(-90)' text-anchor=middle>%s</text>",
            TOP + HEIGHT / 2, side);
}

void plot_histogram(const Histogram *histogram, int64_t frames, const char *title, FILE *out) {
    int64_t most = 1, shown = 0;
    for (int i = 0; i < PLOT_BINS; i++) {
        most = MAX(most, histogram->counts[i]);
        shown += histogram->counts[i];
    }
    begin_plot(histogram, "residual (eV per atom)", "frames", out);
    fprintf(out, "<text x=%d y=%d text-anchor=end>%" PRId64 "</text>", LEFT - 4, TOP + 9, most);
    for (int i = 0; i < PLOT_BINS; i++) {
        double height = fmax(1, HEIGHT * (double)histogram->counts[i] / (double)most);
        if (histogram->counts[i])
            fprintf(out, "<rect x=%d y=%.1f width=%d height=%.1f />", LEFT + i * WIDTH / PLOT_BINS,
                    TOP + HEIGHT - height, WIDTH / PLOT_BINS, height);
    }
    fprintf(out, "</svg><figcaption>%s", title);
    if (shown < frames)
        fprintf(out, " Frames out of range: %" PRId64 ".", frames - shown);
    fputs("</figcaption></figure>", out);
}

void plot_parity(const Findings *findings, FILE *out) {
    const Histogram *range = &findings->plots[PLOT_LABEL];
    double most = 1;
    for (int row = 0; row < PLOT_BINS; row++)
        for (int column = 0; column < PLOT_BINS; column++)
            most = fmax(most, (double)findings->parity[row][column]);
    begin_plot(range, "label (eV per atom)", "prediction", out);
    for (int end = 0; end < 2; end++) {
        fprintf(out, "<text x=%d y=%d text-anchor=end", LEFT - 4, end ? TOP + 9 : TOP + HEIGHT);
        write_tick(end ? range->high : range->low, range->low, range->high, out);
    }
    fprintf(out, "<path class=frame d='M%d %dl%d %d'/>", LEFT, TOP + HEIGHT, WIDTH, -HEIGHT);
    for (int x = 0; x < PLOT_BINS; x++)
        for (int y = 0; y < PLOT_BINS; y++)
            if (findings->parity[x][y])
                fprintf(out, "<rect x=%d y=%d width=%d height=%d opacity=%.2f />",
                        LEFT + x * WIDTH / PLOT_BINS, TOP + HEIGHT - (y + 1) * HEIGHT / PLOT_BINS,
                        WIDTH / PLOT_BINS, HEIGHT / PLOT_BINS,
                        0.25 + 0.75 * log1p((double)findings->parity[x][y]) / log1p(most));
    fputs(
        "</svg><figcaption>Prediction against label, both less the new bias.</figcaption></figure>",
        out);
}
