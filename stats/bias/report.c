#include "stats/bias/report.h"

#include "base/text.h"
#include "stats/bias/report_plots.h"
#include "stats/bias/result_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const char HEAD[] =
    "<!doctype html><html lang=en><meta charset=utf-8>"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';style-src "
    "'unsafe-inline'\">"
    "<meta name=viewport content='width=device-width'><title>dpstats report</title><style>"
    "body{font:15px/1.4 "
    "system-ui,sans-serif;color:#1c2530;max-width:1120px;margin:auto;padding:1em}"
    "h2{font-size:1.15em;margin:1.4em 0 .3em}p{margin:.3em 0}"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "th,td{padding:.15em .8em;border-bottom:1px solid #dde3ea;text-align:right}"
    ":is(th,td):first-child,.run td{text-align:left;overflow-wrap:anywhere}.run "
    "th{white-space:nowrap}"
    ".apart{color:#b3261e}.row{display:flex;flex-wrap:wrap;gap:0 2em;align-items:start}"
    ".elements{display:grid;grid-template:repeat(7,1fr) .5em 1fr 1fr/repeat(18,minmax(3.8em,1fr));"
    "gap:2px;font-size:11px;line-height:1.15;text-align:center;overflow-x:auto}"
    ".elements div{padding:2px 0}.elements b{display:block;font-size:14px}"
    ".absent{outline:1px solid #c4ccd6;outline-offset:-1px}.unknown{color:#aab3be}"
    "figure{flex:1 1 300px;max-width:420px;margin:0}figcaption{font-size:13px;padding-left:3em}"
    "svg{fill:#2a6fb8}svg text{font-size:12px;fill:#1c2530}.frame{fill:none;stroke:#9aa5b1}"
    "</style><h1>Energy bias report</h1>\n";

static void write_number(double value, FILE *out) {
    if (isnan(value))
        fputs("<td>–", out);
    else
        fprintf(out, "<td>%.6f", value);
}

static void write_summary(const Result *result, FILE *out) {
    fprintf(out, "<p>Mode %s. Frames: %" PRId64 ". Atoms: %" PRId64 ". Rank: %d. RMSE per atom: ",
            result_mode_name(result->mode), result->frames, result->atoms, result->rank);
    if (!isnan(result->rmse_before))
        fprintf(out, "%.6f eV before, ", result->rmse_before);
    fprintf(out, "<b>%.6f eV</b> after.", result->rmse_after);
    if (result->unlabelled_frames)
        fprintf(out, " Frames without a label: %" PRId64 ".", result->unlabelled_frames);
    if (result->zero_weight_frames)
        fprintf(out, " Frames of zero weight: %" PRId64 ".", result->zero_weight_frames);
    if (result->cut_atoms)
        fprintf(out, " Atoms with more neighbours than the model's sel: %" PRId64 ".",
                result->cut_atoms);
}

static void write_types(const Result *result, FILE *out) {
    fputs("<h2>Types</h2><table><tr><th>Type<th>Atoms<th>Frames<th>Old bias (eV)<th>New bias (eV)"
          "<th>Error (eV)<th>Std (eV)<th>Status\n",
          out);
    for (const TypeResult *type = result->types; type < result->types + result->type_count;
         type++) {
        if (type->status == TYPE_ABSENT)
            continue;
        fputs("<tr><td>", out);
        text_write_html(out, type->name);
        fprintf(out, "<td>%" PRId64 "<td>%" PRId64, type->atoms, type->frames);
        write_number(type->old_bias, out);
        write_number(type->bias, out);
        write_number(type->bias_error, out);
        write_number(type->std, out);
        fprintf(out, "<td>%s\n", result_status_name(type->status));
    }
    fputs("</table>", out);
}

static void write_ranked(const RankedResidual *list, int count, const char *columns, FILE *out) {
    if (count)
        fprintf(out, "<table><tr><th>System%s (eV per atom)\n", columns);
    for (const RankedResidual *each = list; each < list + count; each++) {
        fputs(each->apart ? "<tr class=apart><td>" : "<tr><td>", out);
        text_write_html(out, each->name);
        fprintf(out, "<td>%" PRId64 "<td>%+.6f\n", each->number, each->residual);
    }
    if (count)
        fputs("</table>", out);
}

static void write_run(const json_t *run, FILE *out) {
    const char *key = NULL;
    json_t *value = NULL;
    fputs("<h2>The run</h2><table class=run>", out);
    json_object_foreach((json_t *)run, key, value) {
        char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
        fprintf(out, "<tr><th>%s<td>", key);
        text_write_html(out, text ? text : json_is_string(value) ? json_string_value(value) : "");
        free(text);
    }
    fputs("</table>\n", out);
}

static void write_warnings(const json_t *warnings, FILE *out) {
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        fputs(i ? "<p class=apart>" : "<h2>Warnings</h2><p class=apart>", out);
        text_write_html(out, json_string_value(json_array_get(warnings, i)));
        fputs("</p>\n", out);
    }
}

void report_write(const Result *result, const json_t *run, const json_t *warnings, FILE *out) {
    const Findings *findings = result->findings;
    fputs(HEAD, out);
    write_summary(result, out);
    write_warnings(warnings, out);
    fputs("<h2>Coverage</h2><p>Each element's atoms, and the shift of its bias in eV. An outlined "
          "element is in the model but has no atoms.</p>",
          out);
    plot_periodic_table(result, out);
    fputs("\n<h2>Residuals</h2><div class=row>", out);
    if (!isnan(result->rmse_before))
        plot_histogram(&findings->plots[PLOT_BEFORE], result->frames, "With the old bias.", out);
    plot_histogram(&findings->plots[PLOT_AFTER], result->frames, "With the new bias.", out);
    if (result->mode == MODE_CHANGE)
        plot_parity(findings, out);
    fprintf(out,
            "</div>\n<h2>Worst systems and frames</h2><p>Systems that stand apart: %" PRId64
            ". Frames of other systems: %" PRId64
            ". They are shown in red. A residual of %.2g eV per "
            "atom is usual.</p>",
            findings->systems_apart, findings->frames_apart, findings->spread);
    if (findings->varied.systems || findings->unchecked.systems)
        fprintf(out,
                "<p>Systems of another population: %" PRId64
                ". Systems that could not be checked: %" PRId64 ".</p>",
                findings->varied.systems, findings->unchecked.systems);
    fputs("<div class=row>", out);
    write_ranked(findings->systems, findings->system_count, "<th>Frames<th>Mean residual", out);
    write_ranked(findings->frames, findings->frame_count, "<th>Frame<th>Residual", out);
    fputs("</div>", out);
    write_types(result, out);
    write_run(run, out);
}
