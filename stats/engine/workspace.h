// Memory for each thread, for work that runs operations on the CPU one frame at a time.
#pragma once

#include "kernels/stream.h"

#define THREAD_BYTES ((size_t)8 << 20) // about the least that a thread computes with

typedef struct {
    Stream stream;
    MemoryPool frame; // lives until workspace_end_frame
    void *own;        // the command's; it starts as zero

    size_t kept_bytes; // from frame to frame
    // For a plan: as in WorkspaceUse.
    int64_t frames;
    size_t frame_bytes, task_bytes;
} FrameWorkspace;

// Call this after each task that a frame has shared among the threads, with the stream_mark from
// before it. It rewinds the scratch.
void workspace_end_task(FrameWorkspace *workspace, PoolMark mark);

// Call this after each frame, on the thread that began it.
void workspace_end_frame(FrameWorkspace *workspace);

// Zero is closed, and has none.
typedef struct {
    Backend cpu;
    Budget uncapped; // in a plan, which may be of a job that is larger than the cap
    Arena arena;
    FrameWorkspace *items;
    int count;
} Workspaces;

// They must not move afterwards. Close them even if this fails.
bool workspaces_open(Workspaces *all, int threads, size_t own_bytes, bool for_plan, Budget *budget,
                     Error *error);
void workspaces_close(Workspaces *all);

// What they have been used for so far.
typedef struct {
    int64_t frames;
    size_t frame_bytes; // the most that a thread took for a frame
    size_t task_bytes;  // and for a task of one
} WorkspaceUse;

WorkspaceUse workspaces_use(const Workspaces *all);
