#include "stats/engine/workspace.h"

#include "base/util.h"

#define MOST_KEPT_BYTES (4 * MIB)
#define SPARE_BYTES (128 * KIB) // about what the blocks of a scratch have beyond what is used

static size_t held_by(const MemoryPool *pool) {
    return arena_held(&pool->host) + arena_held(&pool->device);
}

void workspace_end_task(FrameWorkspace *workspace, PoolMark mark) {
    const PoolMark end = stream_mark(&workspace->stream);
    const size_t used = end.host.total - mark.host.total + end.device.total - mark.device.total;
    workspace->task_bytes = MAX(workspace->task_bytes, used + SPARE_BYTES);
    stream_rewind(&workspace->stream, mark);
}

void workspace_end_frame(FrameWorkspace *workspace) {
    const size_t held = held_by(&workspace->frame) + held_by(&workspace->stream.scratch);
    workspace->frames++;
    workspace->frame_bytes = MAX(workspace->frame_bytes, held);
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
        use.frames += workspace->frames;
        use.frame_bytes = MAX(use.frame_bytes, workspace->frame_bytes);
        use.task_bytes = MAX(use.task_bytes, workspace->task_bytes);
    }
    return use;
}
