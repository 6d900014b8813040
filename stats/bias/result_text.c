#include "stats/bias/result_text.h"

#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"
#include "stats/bias/outliers/outliers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FEW = 8 };

static const char *const MODES[] = {[MODE_CHANGE] = "change", [MODE_SET] = "set"};

static const struct {
    const char *key, *remark;
} STATUSES[] = {[TYPE_FITTED] = {"fitted", ""},
                [TYPE_UNDETERMINED] = {"undetermined", "  not determined alone"},
                [TYPE_ATOMIC] = {"atomic", "  from atomic labels"},
                [TYPE_PRESET] = {"preset", "  preset"},
                [TYPE_ABSENT] = {"absent", "  not fitted: no atoms"},
                [TYPE_EXCLUDED] = {"excluded", "  not fitted: the model excludes it"}};

static void write_number(FILE *out, int width, double value) {
    if (isnan(value))
        fprintf(out, " %*s", width, "-");
    else
        fprintf(out, " %*.6f", width, value);
}

static void write_row(const TypeResult *type, int name_width, bool forces, FILE *out) {
    text_write_printable(out, type->name);
    fprintf(out, "%*s %11" PRId64 " %10" PRId64, name_width - (int)strlen(type->name), "",
            type->atoms, type->frames);
    write_number(out, 15, type->old_bias);
    write_number(out, 15, type->bias);
    write_number(out, 11, type->bias_error);
    write_number(out, 11, type->atoms ? type->std : NAN);
    if (forces)
        write_number(out, 16, type->force_rms);
    fprintf(out, "%s\n", STATUSES[type->status].remark);
}

static void write_combinations(const Result *result, bool all, FILE *out) {
    if (result->combination_count)
        fputs("\nThe compositions do not separate all the types, so the fit is the one of least "
              "norm.\nThese sums of biases are determined:\n",
              out);
    for (int i = 0; i < result->combination_count; i++) {
        const Combination *combination = &result->combinations[i];
        if (i == FEW && !all) {
            fprintf(out, "  and %d more; -v lists them\n", result->combination_count - FEW);
            break;
        }
        fputs(" ", out);
        for (int type = 0, terms = 0; type < result->type_count; type++) {
            double weight = combination->weights[type];
            if (weight == 0)
                continue;
            fputs(weight < 0 ? " - " : terms ? " + " : " ", out);
            if (fabs(weight) != 1)
                fprintf(out, "%.9g ", fabs(weight));
            text_write_printable(out, result->types[type].name);
            terms++;
        }
        fprintf(out, " = %.6f eV\n", combination->bias);
    }
}

static void write_ranked(const RankedResidual *list, int count, const char *unit, bool all,
                         FILE *out) {
    for (const RankedResidual *each = list; each < list + MIN(count, all ? count : FEW / 2);
         each++) {
        if (!each->apart && !all)
            break;
        fprintf(out, "  %+14.6f  ", each->residual);
        text_write_printable(out, each->name);
        fprintf(out, ", %s %" PRId64 "\n", unit, each->number);
    }
}

static void write_suspects(const SuspectSystems *suspects, const char *title, FILE *out) {
    if (!suspects->systems)
        return;
    fprintf(out, "%s: %" PRId64 ", such as ", title, suspects->systems);
    text_write_printable(out, suspects->worst.name);
    fputc('\n', out);
}

static void write_worst(const Findings *findings, bool all, FILE *out) {
    fprintf(out,
            "\nSystems that stand apart: %" PRId64 "; frames of other systems: %" PRId64
            ". They are in the fit; --outliers lists them.\n"
            "The worst, by residual in eV per atom, where %.2g is usual:\n",
            findings->systems_apart, findings->frames_apart, findings->spread);
    write_ranked(findings->systems, findings->system_count, "mean of", all, out);
    write_ranked(findings->frames, findings->frame_count, "frame", all, out);
    if (findings_any_apart(findings))
        fprintf(
            out,
            "They move the other frames by %.6f eV per atom; without them the RMSE is %.6f eV.\n",
            findings->shift, findings->sound_rmse);
}

static void write_findings(const Result *result, bool all, FILE *out) {
    const Findings *findings = result->findings;
    if (findings_any_apart(findings) || all)
        write_worst(findings, all, out);
    else if (outliers_spoil_fit(result))
        fputs("The labels contradict each other, and too few agree to tell which are wrong.\n",
              out);
    else if (!findings->varied.systems && !findings->unchecked.systems)
        fputs("No system or frame stands apart.\n", out);
    write_suspects(&findings->varied,
                   "Systems far from the rest, as another phase or kind can be, and not listed",
                   out);
    write_suspects(&findings->unchecked,
                   "Systems that could not be checked, since too few hold their types", out);
}

// In fixed point, since that command takes -2e-05 for an option.
static void write_for_deepmd(const Result *result, FILE *out) {
    fputs("\nFor dp change-bias: -b", out);
    for (int i = 0; i < result->type_count; i++)
        fprintf(out, " %.10f", result->types[i].bias);
    fputc('\n', out);
}

void result_write_table(const Result *result, bool all_types, FILE *out) {
    int name_width = 4, absent = 0;
    bool forces = false;
    for (const TypeResult *type = result->types; type < result->types + result->type_count;
         type++) {
        name_width = MAX(name_width, (int)strlen(type->name));
        absent += type->status == TYPE_ABSENT;
        forces |= !isnan(type->force_rms);
    }
    bool brief = !all_types && absent > FEW;
    fprintf(out, "%-*s %11s %10s %15s %15s %11s %11s%s\n", name_width, "type", "atoms", "frames",
            "old bias (eV)", "new bias (eV)", "error (eV)", "std (eV)",
            forces ? " force RMS (eV/Å)" : "");
    for (const TypeResult *type = result->types; type < result->types + result->type_count; type++)
        if (!brief || type->status != TYPE_ABSENT)
            write_row(type, name_width, forces, out);
    if (brief)
        fprintf(out,
                "%d types have no atoms: they are not fitted and keep their bias (-v lists them)\n",
                absent);

    fprintf(out, "\nMode %s; frames: %" PRId64 "; atoms: %" PRId64 "; rank: %d\n",
            MODES[result->mode], result->frames, result->atoms, result->rank);
    if (result->unlabelled_frames)
        fprintf(out, "Frames left out for having no energy label: %" PRId64 "\n",
                result->unlabelled_frames);
    if (result->zero_weight_frames)
        fprintf(out, "Frames left out for having zero weight: %" PRId64 "\n",
                result->zero_weight_frames);
    if (result->cut_atoms)
        fprintf(out, "Atoms with more neighbours than the model's sel: %" PRId64 " (%.3g%%)\n",
                result->cut_atoms, 100 * (double)result->cut_atoms / (double)result->atoms);
    fputs("RMSE per atom: ", out);
    if (!isnan(result->rmse_before))
        fprintf(out, "%.6f eV before, ", result->rmse_before);
    fprintf(out, "%.6f eV after\n", result->rmse_after);
    if (result->findings)
        write_findings(result, all_types, out);
    write_combinations(result, all_types, out);
    if (!isnan(result->types[0].old_bias))
        write_for_deepmd(result, out);
}

static json_t *type_json(const TypeResult *type) {
    return json_pack("{so ss sI sI so so so so so so so}", "name", json_text(type->name), "status",
                     STATUSES[type->status].key, "atoms", (json_int_t)type->atoms, "frames",
                     (json_int_t)type->frames, "old_bias", json_number_or_null(type->old_bias),
                     "bias", json_number_or_null(type->bias), "bias_error",
                     json_number_or_null(type->bias_error), "std", json_number_or_null(type->std),
                     "predicted_mean", json_number_or_null(type->predicted_mean), "predicted_std",
                     json_number_or_null(type->predicted_std), "force_rms",
                     json_number_or_null(type->force_rms));
}

static json_t *combination_json(const Result *result, const Combination *combination) {
    json_t *terms = json_array();
    for (int i = 0; i < result->type_count; i++)
        if (combination->weights[i] != 0)
            terms =
                json_appended(terms, json_pack("{so sf}", "name", json_text(result->types[i].name),
                                               "weight", combination->weights[i]));
    return json_pack("{so sf}", "types", terms, "bias", combination->bias);
}

static json_t *ranked_json(const RankedResidual *list, int count, const char *key) {
    json_t *all = json_array();
    for (const RankedResidual *each = list; each < list + count; each++)
        all = json_appended(all, json_pack("{so sI sf sb}", "system", json_text(each->name), key,
                                           (json_int_t)each->number, "residual_per_atom",
                                           each->residual, "apart", each->apart));
    return all;
}

static json_t *findings_json(const Result *result) {
    const Findings *findings = result->findings;
    if (!findings)
        return json_null();
    return json_pack("{sf sI sI so so sI sI so so sb}", "spread_per_atom", findings->spread,
                     "systems_apart", (json_int_t)findings->systems_apart, "frames_apart",
                     (json_int_t)findings->frames_apart, "worst_systems",
                     ranked_json(findings->systems, findings->system_count, "frames"),
                     "worst_frames", ranked_json(findings->frames, findings->frame_count, "frame"),
                     "systems_varied", (json_int_t)findings->varied.systems, "systems_unchecked",
                     (json_int_t)findings->unchecked.systems, "shift_per_atom",
                     json_number_or_null(findings->shift), "sound_rmse_per_atom",
                     json_number_or_null(findings->sound_rmse), "bent", outliers_spoil_fit(result));
}

const char *result_mode_name(Mode mode) {
    return MODES[mode];
}

const char *result_status_name(TypeStatus status) {
    return STATUSES[status].key;
}

json_t *result_json(const Result *result) {
    json_t *types = json_array(), *combinations = json_array();
    for (int i = 0; i < result->type_count; i++)
        types = json_appended(types, type_json(&result->types[i]));
    for (int i = 0; i < result->combination_count; i++)
        combinations =
            json_appended(combinations, combination_json(result, &result->combinations[i]));
    return json_pack(
        "{si ss ss sI sI sI sI si sf s{so so} so so sI so}", "version", RESULT_JSON_VERSION, "mode",
        MODES[result->mode], "device", result->device, "frames", (json_int_t)result->frames,
        "atoms", (json_int_t)result->atoms, "unlabelled_frames",
        (json_int_t)result->unlabelled_frames, "zero_weight_frames",
        (json_int_t)result->zero_weight_frames, "rank", result->rank, "std", result->std,
        "rmse_per_atom", "before", json_number_or_null(result->rmse_before), "after",
        json_number_or_null(result->rmse_after), "types", types, "determined", combinations,
        "atoms_cut_short", (json_int_t)result->cut_atoms, "outliers", findings_json(result));
}
