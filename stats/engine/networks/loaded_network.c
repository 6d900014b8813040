#include "stats/engine/networks/loaded_network.h"

#include "base/util.h"
#include "stats/engine/networks/frame_inputs.h"

#include <stdlib.h>

#define KEPT_HOST_BYTES (64 * MIB) // from pass to pass; on a GPU a worker keeps all that it has

bool loaded_network_open(LoadedNetwork *loaded, const Model *model, Backend *backend,
                         int worker_count, Budget *budget, Error *error) {
    loaded->workers = calloc(worker_count, sizeof(WorkerState));
    if (!loaded->workers)
        return FAIL_NO_MEMORY(error);
    loaded->worker_count = worker_count;
    for (int i = 0; i < worker_count; i++) {
        stream_init(&loaded->workers[i].stream, backend, budget);
        pool_init(&loaded->workers[i].pass_pool, backend, budget);
    }
    loaded->network = network_load(model, backend, budget, error);
    return loaded->network != NULL;
}

void loaded_network_close(LoadedNetwork *loaded) {
    for (int i = 0; i < loaded->worker_count; i++) {
        stream_close(&loaded->workers[i].stream);
        pool_reset(&loaded->workers[i].pass_pool, 0);
    }
    network_free(loaded->network);
    free(loaded->workers);
    *loaded = (LoadedNetwork){0};
}

void loaded_network_free_pools(const LoadedNetwork *loaded) {
    for (int i = 0; i < loaded->worker_count; i++) {
        pool_reset(&loaded->workers[i].pass_pool, 0);
        pool_reset(&loaded->workers[i].stream.scratch, 0);
    }
}

void loaded_network_free_host_pools(const LoadedNetwork *loaded) {
    for (int i = 0; i < loaded->worker_count; i++) {
        WorkerState *state = &loaded->workers[i];
        arena_free(&state->pass_pool.host);
        arena_free(&state->stream.scratch.host);
        if (state->stream.backend->on_host) {
            arena_free(&state->pass_pool.device);
            arena_free(&state->stream.scratch.device);
        }
    }
}

static NetworkFrame read_frame(const Network *network, WorkerState *state, const PassFrames *pass,
                               int index) {
    const FrameIndex at = pass->frames[index];
    const SpanPrediction *prediction = &pass->predictions[at.span];
    NetworkFrame frame = frame_inputs_read(network, state, pass_frames_span(pass, index), at.frame,
                                           prediction->numbering);
    frame.energies = pass_frames_energies(pass, index);
    frame.cut_atoms = prediction->cut_atoms + at.frame;
    return frame;
}

static int64_t count_atoms(const PassFrames *pass) {
    int64_t atoms = 0;
    for (int i = 0; i < pass->count; i++)
        atoms += pass_frames_span(pass, i)->atoms;
    return atoms;
}

bool loaded_network_run(const LoadedNetwork *loaded, PassFrames pass, Worker *worker,
                        Error *error) {
    WorkerState *state = &loaded->workers[worker_index(worker)];
    Stream *stream = &state->stream;
    const bool is_dry = stream->backend->dry_run;
    int culprit = -1;
    stream_enter(stream);
    NetworkFrame *frames = stream_host(stream, &state->pass_pool, pass.count, sizeof *frames);
    while (!stream->failed && ++culprit < pass.count)
        frames[culprit] = read_frame(loaded->network, state, &pass, culprit);
    // A dry pass keeps its blocks to itself, so that it takes what one that runs alone would.
    if (!stream->failed)
        network_run(loaded->network, is_dry ? state : loaded->workers, is_dry ? NULL : worker,
                    frames, pass.count, pass.data_size, &culprit);
    stream_wait(stream);
    if (loaded->memory)
        pass_memory_add(loaded->memory, state, count_atoms(&pass));

    const bool lacks_memory = stream->failed && stream->error.code == ERROR_OUT_OF_MEMORY;
    const size_t keep = lacks_memory || is_dry     ? 0
                        : stream->backend->on_host ? KEPT_HOST_BYTES
                                                   : SIZE_MAX;
    pool_recycle(&state->pass_pool, keep);
    pool_recycle(&stream->scratch, keep);
    if (!stream->failed)
        return true;
    *error = stream->error;
    if (pass.count == 1 || (culprit >= 0 && !lacks_memory))
        pass_frames_prefix_error(&pass, MAX(culprit, 0) % pass.count, error);
    return false;
}
