#include "stats/prepare/prepared.h"

#include "base/text.h"
#include "stats/bias/result_text.h"

#include <math.h>

void prepared_write_text(const TrainingTask *task, const Prepared *prepared, bool all_types,
                         FILE *out) {
    if (task->name) {
        fputs("\nBranch ", out);
        text_write_printable(out, task->name);
        fputc('\n', out);
    }
    for (int i = 0; i < prepared->block_count; i++) {
        const InputBlock *block = &prepared->blocks[i];
        const CutoffResult *found = &prepared->neighbors->cutoffs[i];
        bool enough = block->ratio >= 1 || block->within.slots >= found->most;
        fprintf(out, "Within %g Å: at most %d neighbours; %s", block->within.cutoff, found->most,
                block->slots_key);
        for (int type = 0; type < block->slot_count; type++) {
            fprintf(out, " %d", block->slots[type]);
            enough &= !block->by_type || block->slots[type] >= found->most_of_type[type];
        }
        fputs(enough ? "\n" : ", which is too few for some atoms\n", out);
    }
    Result result = prepared->result;
    for (int i = 0; i < result.type_count; i++) // there is no model yet
        result.types[i].old_bias = NAN;
    result.rmse_before = NAN;
    fputc('\n', out);
    result_write_table(&result, all_types, out);
}
