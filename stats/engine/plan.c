#include "stats/engine/plan.h"

#include "base/util.h"

#define UNPLANNED_BYTES (2 * MIB) // for code that a plan does not run, such as that of the outputs

enum {
    LEAST_BATCHES = 2, // the reader cannot do without one bundle of systems and one batch
    MOST_PLANNED_THREADS = 256,
    // What is optional, in halves of budget_share. Each disk array takes one more.
    HEAP_HALVES = 2,
    BATCH_HALVES = 2,
    BUNDLE_HALVES = 2,
    THREAD_HALVES = 3,
};

typedef struct {
    size_t needed_bytes;
    size_t disk_arrays;
    size_t batch_bytes; // of the largest
    WorkspaceUse workspaces;
} StepMemory;

// Unlike a network's pass, a frame in a workspace is not tried again. So there must be room for as
// many as the limit lets run at once: one for each batch that is read ahead.
static size_t workspace_bytes(const StepMemory *step, size_t limit) {
    const WorkspaceUse *use = &step->workspaces;
    const size_t threads = CLAMP(limit / THREAD_BYTES, 1, MOST_PLANNED_THREADS);
    const size_t batches = LEAST_BATCHES + budget_share(limit) / MAX(step->batch_bytes, 1);
    const size_t frames = MIN(MIN(threads, batches), (size_t)use->frames);
    return frames * use->frame_bytes + threads * use->task_bytes;
}

// Raises the plan to the lowest limit that leaves what is needed beside all that is optional under
// that limit.
static void add_step(Plan *plan, const StepMemory *step) {
    const size_t needed = step->needed_bytes + plan->kept_bytes + UNPLANNED_BYTES;
    const size_t halves =
        HEAP_HALVES + BATCH_HALVES + BUNDLE_HALVES + THREAD_HALVES + step->disk_arrays;
    size_t limit = 0;
    for (size_t next = needed; next > limit;) {
        limit = next;
        next = needed + halves * budget_share(limit) / 2 + workspace_bytes(step, limit);
    }
    plan->least.host = MAX(plan->least.host, limit);
}

void plan_add_reading(Plan *plan, const Budget *budget, const DryRun *run) {
    const NetworkMemory *networks = &run->networks;
    const size_t reader_bytes = budget->needed_peak + LEAST_BATCHES * budget->largest_item;
    add_step(plan,
             &(StepMemory){.needed_bytes = reader_bytes + networks->least.host + run->sums_bytes,
                           .disk_arrays = budget->disk_array_peak,
                           .batch_bytes = budget->largest_item,
                           .workspaces = run->workspaces});
    // A quarter more, since slices grow with the cap.
    const size_t device = networks->least.device + networks->least.device / 4;
    plan->least.device = MAX(plan->least.device, device);

    // A twentieth more, since peaks vary from run to run.
    const size_t host = run->process_bytes + networks->more.host + plan->kept_bytes;
    plan->expected.host = MAX(plan->expected.host, host + host / 20 + UNPLANNED_BYTES / 2);
    plan->expected.device = MAX(plan->expected.device, networks->more.device);
    plan->threads = MAX(plan->threads, run->threads);
}

void plan_add_step(Plan *plan, const Budget *budget, size_t bytes) {
    add_step(plan, &(StepMemory){.needed_bytes = budget->needed + bytes});
}

void plan_finish(Plan *plan, const Budget *budget) {
    plan->expected.host = MIN(plan->expected.host, MAX(budget->limit, plan->least.host));
}
