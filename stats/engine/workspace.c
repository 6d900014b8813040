#include "stats/engine/workspace.h"

#include "base/util.h"

#define MOST_KEPT_BYTES (4 * MIB)

static size_t held_by(const MemoryPool *pool) {
    return arena_held(&pool->host) + arena_held(&pool->device);
}

void workspace_end_frame(FrameWorkspace *workspace) {
    const size_t frame = held_by(&workspace->frame), scratch = held_by(&workspace->stream.scratch);
    workspace->frames++;
    workspace->frame_peak = MAX(workspace->frame_peak, frame);
    workspace->scratch_peak = MAX(workspace->scratch_peak, scratch);
    pool_recycle(&workspace->frame, workspace->kept_bytes);
    pool_recycle(&workspace->stream.scratch, workspace->kept_bytes);
}

bool workspaces_open(Workspaces *all, int threads, size_t own_bytes, bool for_plan, Budget *budget,
                     Error *error) {
    *all = (Workspaces){
        .cpu = cpu_backend(cpu_best_level()),
        .uncapped = {.kind = budget->kind, .option = budget->option, .limit = SIZE_MAX / 2},
        .arena.budget = budget};
    Budget *charged = for_plan ? &all->uncapped : budget;
    const size_t kept_bytes = MIN(MOST_KEPT_BYTES, budget_share(budget->limit) / threads);
    all->items = ARENA_ZEROED(&all->arena, FrameWorkspace, threads, error);
    for (; all->items && all->count < threads; all->count++) {
        FrameWorkspace *workspace = &all->items[all->count];
        if (!(workspace->own = arena_zeroed(&all->arena, 1, own_bytes, error)))
            return false;
        workspace->kept_bytes = kept_bytes;
        stream_init(&workspace->stream, &all->cpu, charged);
        pool_init(&workspace->frame, &all->cpu, charged);
    }
    return all->items != NULL;
}

void workspaces_close(Workspaces *all) {
    for (int i = 0; i < all->count; i++) {
        stream_close(&all->items[i].stream);
        pool_reset(&all->items[i].frame, 0);
    }
    arena_free(&all->arena);
    *all = (Workspaces){0};
}

WorkspaceUse workspaces_use(const Workspaces *all) {
    WorkspaceUse use = {0};
    for (int i = 0; i < all->count; i++) {
        const FrameWorkspace *workspace = &all->items[i];
        const size_t scratch = held_by(&workspace->stream.scratch); // of one that only helped
        use.frames += workspace->frames;
        use.frame_bytes = MAX(use.frame_bytes, workspace->frame_peak);
        use.scratch_bytes = MAX(use.scratch_bytes, MAX(workspace->scratch_peak, scratch));
    }
    return use;
}
