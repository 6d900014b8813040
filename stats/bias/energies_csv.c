#include "stats/bias/energies_csv.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>

void energies_csv_write_header(FILE *out) {
    fputs("system,frame,atoms,label,prediction\n", out);
}

void energies_csv_write_row(FILE *out, const Span *span, int frame, int atoms, double label,
                            double prediction) {
    text_write_csv_path(out, span->name);
    fprintf(out, ",%" PRId64 ",%d,", span->first_frame + frame, atoms);
    if (!isnan(label))
        fprintf(out, "%.17g", label);
    fputc(',', out);
    if (!isnan(prediction))
        fprintf(out, "%.17g", prediction);
    fputc('\n', out);
}
