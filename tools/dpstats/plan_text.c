#include "tools/dpstats/plan_text.h"

#include "base/util.h"

static bool uses_gpu(const Plan *plan) {
    return plan->expected.device > 0;
}

static void write_row(const char *name, size_t least, size_t expected, FILE *out) {
    fprintf(out, "%-12s %12zu %12zu\n", name, DIVIDE_UP(least, MIB), DIVIDE_UP(expected, MIB));
}

void plan_write_table(const Plan *plan, FILE *out) {
    fprintf(out, "%-12s %12s %12s\n", "memory (MiB)", "lowest cap", "would use");
    write_row("host", plan->least.host, plan->expected.host, out);
    if (uses_gpu(plan)) {
        write_row("GPU", plan->least.device, plan->expected.device, out);
        fputs("CUDA's own memory is not counted.\n", out);
    }
    fprintf(out, "Threads: %d\n", plan->threads);
}

static json_t *row_json(size_t least, size_t expected) {
    return json_pack("{sI sI}", "least_mib", (json_int_t)DIVIDE_UP(least, MIB), "expected_mib",
                     (json_int_t)DIVIDE_UP(expected, MIB));
}

json_t *plan_json(const Plan *plan) {
    return json_pack("{si si so so}", "version", 1, "threads", plan->threads, "host",
                     row_json(plan->least.host, plan->expected.host), "gpu",
                     uses_gpu(plan) ? row_json(plan->least.device, plan->expected.device)
                                    : json_null());
}
