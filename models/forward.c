// The forward pass: numbers the atoms, cuts them into blocks, and takes the blocks through the
// descriptor's stages and the fitting net.
#include "base/util.h"
#include "kernels/neighbors/cells.h"
#include "models/network_parts.h"

#include <string.h>

typedef struct {
    const Network *network;
    WorkerState *worker_states;
    const NetworkFrame *frames;
    FrameGeometry *geometry;
    Pass pass;
    // For each atom, on the host.
    int32_t *types;
    double *extras, *energies;
    AtomBlock *blocks;
    void *state;
    int stage;

    pthread_mutex_t lock;
    int failed_block; // the first, so that the message does not depend on timing
    Error error;
} Forward;

// With a net for each type, atoms are numbered by type; otherwise in the order of the frames.
static void number_atoms(Forward *forward, Stream *stream) {
    Pass *pass = &forward->pass;
    const int type_count = forward->network->model->types.count;
    int *next = stream_host(stream, NULL, type_count, sizeof *next);
    int *present = stream_host(stream, pass->pool, type_count, sizeof *present);
    if (stream->failed)
        return;
    memset(next, 0, type_count * sizeof *next);
    for (const NetworkFrame *frame = forward->frames; frame < forward->frames + pass->frames;
         frame++)
        for (int i = 0; i < frame->atoms; i++)
            if (frame->types[i] >= 0)
                next[frame->types[i]]++;
    for (int type = 0; type < type_count; type++) {
        int count = next[type];
        next[type] = pass->atoms;
        pass->atoms += count;
        if (count)
            present[pass->present_count++] = type;
    }
    pass->present = present;

    forward->types = stream_host(stream, pass->pool, pass->atoms, sizeof(int32_t));
    forward->geometry = stream_host(stream, pass->pool, pass->frames, sizeof(FrameGeometry));
    for (int f = 0, in_order = 0; f < pass->frames && !stream->failed; f++) {
        const NetworkFrame *frame = &forward->frames[f];
        int32_t *number = stream_host(stream, pass->pool, frame->atoms, sizeof *number);
        for (int i = 0; number && i < frame->atoms; i++)
            if (frame->types[i] >= 0) {
                number[i] =
                    forward->network->fitting.by_type ? next[frame->types[i]]++ : in_order++;
                forward->types[number[i]] = frame->types[i];
            }
        pass->leads_with_padding |= frame->atoms > 0 && frame->types[0] < 0;
        forward->geometry[f] = (FrameGeometry){.atoms = frame->atoms,
                                               .types = frame->types,
                                               .coordinates = frame->coordinates,
                                               .box = frame->box,
                                               .number = number};
    }
}

// With a net for each type, a block has one type. A block may be up to a quarter larger than usual,
// so that no tiny one is left over.
static void make_blocks(Forward *forward, Stream *stream) {
    Pass *pass = &forward->pass;
    const int size = stream->backend->block_atoms;
    forward->blocks = stream_host(stream, pass->pool, pass->atoms / size + pass->present_count + 1,
                                  sizeof(AtomBlock));
    for (int first = 0, end = 0; first < pass->atoms && !stream->failed;) {
        bool by_type = forward->network->fitting.by_type;
        while (end < pass->atoms && (!by_type || forward->types[end] == forward->types[first]))
            end++;
        int atoms = end - first < size + size / 4 ? end - first : size;
        forward->blocks[pass->blocks] = (AtomBlock){.pass = pass,
                                                    .number = pass->blocks,
                                                    .first_atom = first,
                                                    .atoms = atoms,
                                                    .faulty_atoms = {-1, -1}};
        pass->blocks++;
        first += atoms;
    }
}

static void gather_extras(Forward *forward, Stream *stream) {
    const Fitting *fitting = &forward->network->fitting;
    size_t width = fitting_extras(fitting);
    forward->extras =
        stream_host(stream, forward->pass.pool, forward->pass.atoms * width, sizeof(double));
    for (int f = 0; width && forward->geometry && f < forward->pass.frames && !stream->failed;
         f++) {
        const NetworkFrame *frame = &forward->frames[f];
        const double *own = frame->inputs[INPUT_ATOM];
        for (size_t i = 0; i < (size_t)frame->atoms; i++)
            if (frame->types[i] >= 0 && forward->geometry[f].number)
                fitting_write_extras(fitting, frame->inputs[INPUT_FRAME],
                                     own ? own + i * fitting->atom_parameters : NULL,
                                     forward->extras + forward->geometry[f].number[i] * width);
    }
}

static void gather_charge_spin(Forward *forward, Stream *stream, int *faulty_frame) {
    Pass *pass = &forward->pass;
    double *values = stream_host(stream, pass->pool, 2 * (size_t)pass->frames, sizeof *values);
    for (size_t f = 0; f < (size_t)pass->frames && !stream->failed; f++) {
        const double *given = forward->frames[f].inputs[INPUT_CHARGE_SPIN];
        double charge = values[2 * f] = given[0], spin = values[2 * f + 1] = given[1];
        if (charge >= LOWEST_CHARGE && charge < LOWEST_CHARGE + CHARGES && spin >= 0 &&
            spin < SPINS)
            continue;
        STREAM_FAIL(stream,
                    "expected a charge from %d to %d and a spin from 0 to %d, found %g and %g",
                    LOWEST_CHARGE, LOWEST_CHARGE + CHARGES - 1, SPINS - 1, charge, spin);
        *faulty_frame = (int)f;
    }
    pass->charge_spin = values;
}

static void run_block(const Forward *forward, Stream *stream, AtomBlock *block) {
    const Descriptor *descriptor = forward->network->descriptor;
    const Fitting *fitting = &forward->network->fitting;
    const int width = descriptor->width, extras = fitting_extras(fitting);
    bool last = forward->stage == descriptor->stages - 1;
    Matrix inputs = last ? stream_matrix(stream, NULL, block->atoms, width + extras) : (Matrix){0};
    PoolMark mark = stream_mark(stream);
    descriptor->run_stage(descriptor, forward->state, stream, block, forward->stage,
                          matrix_columns(inputs, 0, width));
    stream_rewind(stream, mark);
    if (!last)
        return;
    const double *own_extras = forward->extras + (size_t)block->first_atom * extras;
    run_copy(stream, rows_of(stream_upload_matrix(stream, NULL, own_extras, block->atoms, extras)),
             matrix_columns(inputs, width, extras));
    const int32_t *types = forward->types + block->first_atom;
    double *energies = forward->energies + block->first_atom;
    fitting_run(fitting, stream, inputs, types, energies);
    if (forward->network->pair_table)
        pair_table_blend(forward->network->pair_table, stream, block, types, energies);
}

static void block_task(Forward *forward, Stream *stream, int number) {
    PoolMark mark = stream_mark(stream);
    stream_enter(stream);
    run_block(forward, stream, &forward->blocks[number]);
    stream_rewind(stream, mark);
    if (!stream->failed)
        return;
    pthread_mutex_lock(&forward->lock);
    if (number < forward->failed_block) {
        forward->failed_block = number;
        forward->error = stream->error;
    }
    pthread_mutex_unlock(&forward->lock);
}

static void shared_block_task(void *argument, int number, Worker *worker) {
    Forward *forward = argument;
    block_task(forward, &forward->worker_states[worker_index(worker)].stream, number);
}

// Finds the frame of a block's faulty atoms, and names two that are too close as that frame does.
static void locate_fault(const Forward *forward, Stream *stream, const int atoms[2],
                         int *faulty_frame) {
    int found[2] = {-1, -1};
    for (int f = 0; f < forward->pass.frames; f++)
        for (int i = 0; i < forward->frames[f].atoms; i++)
            for (int side = 0; side < 2; side++)
                if (forward->frames[f].types[i] >= 0 &&
                    forward->geometry[f].number[i] == atoms[side]) {
                    found[side] = i;
                    *faulty_frame = f;
                }
    if (atoms[1] >= 0)
        error_set(&stream->error, "atoms %d and %d are less than %g Å apart",
                  MIN(found[0], found[1]), MAX(found[0], found[1]), MIN_DISTANCE);
}

// On a GPU a pass stays in one stream, whose operations run in order.
static void run_stages(Forward *forward, Stream *stream, Worker *worker, int *faulty_frame) {
    const int blocks = forward->failed_block = forward->pass.blocks;
    for (; forward->stage < forward->network->descriptor->stages && !stream->failed;
         forward->stage++) {
        if (stream->backend->on_host)
            worker_share(worker, blocks, shared_block_task, forward);
        for (int i = 0; !stream->backend->on_host && i < blocks && !stream->failed; i++)
            block_task(forward, stream, i);
        stream->failed = forward->failed_block < blocks;
        if (stream->failed)
            stream->error = forward->error;
        if (stream->failed && forward->blocks[forward->failed_block].faulty_atoms[0] >= 0)
            locate_fault(forward, stream, forward->blocks[forward->failed_block].faulty_atoms,
                         faulty_frame);
    }
}

static void write_energies(const Forward *forward, Stream *stream, int *faulty_frame) {
    const Model *model = forward->network->model;
    for (int f = 0; f < forward->pass.frames && !stream->failed; f++) {
        const NetworkFrame *frame = &forward->frames[f];
        *frame->cut_atoms = 0;
        for (int i = 0; i < frame->atoms; i++) {
            int type = frame->types[i];
            *frame->cut_atoms +=
                type >= 0 && forward->pass.truncated[forward->geometry[f].number[i]];
            frame->energies[i] =
                type < 0 || model->excluded[type]
                    ? 0
                    : forward->energies[forward->geometry[f].number[i]] + model->bias[type];
            if (!isfinite(frame->energies[i])) {
                STREAM_FAIL(stream, "the model's energy for atom %d is not finite", i);
                *faulty_frame = f;
            }
        }
    }
}

void network_run(Network *network, WorkerState *worker_states, Worker *worker,
                 const NetworkFrame *frames, int count, DataSize data_size, int *faulty_frame) {
    WorkerState *worker_state = &worker_states[worker_index(worker)];
    Stream *stream = &worker_state->stream;
    Descriptor *descriptor = network->descriptor;
    Forward forward = {
        .network = network,
        .worker_states = worker_states,
        .frames = frames,
        .pass = {.pool = &worker_state->pass_pool, .frames = count, .data_size = data_size},
        .lock = PTHREAD_MUTEX_INITIALIZER};
    Pass *pass = &forward.pass;
    PoolMark mark = stream_mark(stream);
    *faulty_frame = -1;
    number_atoms(&forward, stream);
    make_blocks(&forward, stream);
    gather_extras(&forward, stream);
    if (descriptor->takes_charge_spin)
        gather_charge_spin(&forward, stream, faulty_frame);
    forward.energies = stream_host(stream, pass->pool, pass->atoms, sizeof(double));
    pass->truncated = stream_host(stream, pass->pool, pass->atoms, sizeof(bool));
    if (pass->truncated)
        memset(pass->truncated, 0, pass->atoms);
    pass->cells = cells_build(stream, pass->pool, forward.geometry, count, pass->atoms,
                              descriptor->cutoff, faulty_frame);
    if (!stream->failed)
        forward.state = descriptor->start_pass(descriptor, stream, pass);
    run_stages(&forward, stream, worker, faulty_frame);
    if (!stream->backend->dry_run)
        write_energies(&forward, stream, faulty_frame);
    stream_rewind(stream, mark);
}
