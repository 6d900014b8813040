// The sequence that every command of dpstats goes through, as a plain run, a part, a merge or a
// plan. A command supplies only its own steps.
#pragma once

#include "stats/engine/engine.h"
#include "tools/dpstats/parts.h"

typedef struct {
    Parts parts;
    bool is_plan;
    EngineSpec engine_spec; // the command sets its data, and any sample or backend
    Arena arena;
    FILE *json;            // from run_open_json; may be NULL
    bool prints_text;      // no output has taken standard output
    int64_t frames, atoms; // that `compute` has read, for the summary of a part
} CommandRun;

// In the order in which they are called. All but the last two must be given.
typedef struct {
    // Sets run->engine_spec.data. It exits on wrong usage. In a merge, the operands are the parts.
    bool (*take_operands)(CommandRun *run, Words operands, Error *error);
    // Opens the outputs and the inputs other than data. The parts of a merge are open by now.
    bool (*open)(CommandRun *run, Error *error);
    // Called for a part, a checkpoint or a merge. `options` must hold every option that changes the
    // sums, so that unlike parts are refused. Sets two new references, as state_job_new takes them.
    bool (*describe)(CommandRun *run, json_t **options, json_t **details, Error *error);
    // Hands run->engine_spec to the command's folder of stats/.
    bool (*compute)(CommandRun *run, Error *error);
    // Not in a part or a plan: writes the outputs, which are then committed.
    bool (*write)(CommandRun *run, Error *error);
    // Not in a plan: after the commit. May be NULL.
    bool (*conclude)(CommandRun *run, Error *error);
    // Also after a failure. May be NULL.
    void (*close)(void);
} RunSteps;

// --plan, and the options of parts and checkpoints.
extern Option RUN_OPTIONS[];

// Call this once, after the options are parsed. Returns the exit status.
int run_command(const char *name, const RunSteps *steps, bool merging, Words operands);

// As cli_open_output, but in a plan the output does nothing.
Output *run_open_output(CommandRun *run, const char *name, OutputKind kind, Error *error);

// Sets run->json, which also receives a plan or the summary of a part. `name` may be NULL.
bool run_open_json(CommandRun *run, const char *name, Error *error);
