// The forward pass: numbers the atoms, cuts them into blocks, and takes the blocks through the
// descriptor's stages and the fitting net.
#include "base/util.h"
#include "kernels/cells.h"
#include "models/network_parts.h"

#include <string.h>

typedef struct {
    const Network *network;
    Seat *seats;
    const Frame *frames;
    FrameGeometry *geometry;
    Pass pass;
    // For each atom, on the host.
    int32_t *types;
    double *extras, *energies;
    Block *blocks;
    void *state;
    int stage;

    pthread_mutex_t lock;
    int failed_block; // the first, so that the message does not depend on timing
    Error error;
} Forward;

// With a net for each type, atoms are numbered by type; otherwise in the order of the frames.
static void number_atoms(Forward *forward, Lane *lane) {
    Pass *pass = &forward->pass;
    const int type_count = forward->network->model->types.count;
    int *next = lane_host(lane, NULL, type_count, sizeof *next);
    int *present = lane_host(lane, pass->store, type_count, sizeof *present);
    if (lane->failed)
        return;
    memset(next, 0, type_count * sizeof *next);
    for (const Frame *frame = forward->frames; frame < forward->frames + pass->frames; frame++)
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

    forward->types = lane_host(lane, pass->store, pass->atoms, sizeof(int32_t));
    forward->geometry = lane_host(lane, pass->store, pass->frames, sizeof(FrameGeometry));
    for (int f = 0, in_order = 0; f < pass->frames && !lane->failed; f++) {
        const Frame *frame = &forward->frames[f];
        int32_t *number = lane_host(lane, pass->store, frame->atoms, sizeof *number);
        for (int i = 0; number && i < frame->atoms; i++)
            if (frame->types[i] >= 0) {
                number[i] =
                    forward->network->fitting.by_type ? next[frame->types[i]]++ : in_order++;
                forward->types[number[i]] = frame->types[i];
            }
        pass->leads_with_padding |= frame->atoms > 0 && frame->types[0] < 0;
        forward->geometry[f] =
            (FrameGeometry){frame->atoms, frame->types, frame->coordinates, frame->box, number};
    }
}

static void cut_blocks(Forward *forward, Lane *lane) {
    Pass *pass = &forward->pass;
    const int size = lane->backend->block_atoms;
    forward->blocks =
        lane_host(lane, pass->store, pass->atoms / size + pass->present_count + 1, sizeof(Block));
    for (int first = 0, end = 0; first < pass->atoms && !lane->failed;) {
        bool by_type = forward->network->fitting.by_type;
        while (end < pass->atoms && (!by_type || forward->types[end] == forward->types[first]))
            end++;
        int atoms = end - first < size + size / 4 ? end - first : size;
        forward->blocks[pass->blocks] = (Block){pass, pass->blocks, first, atoms, {-1, -1}};
        pass->blocks++;
        first += atoms;
    }
}

static void gather_extras(Forward *forward, Lane *lane) {
    const Fitting *fitting = &forward->network->fitting;
    size_t width = fitting_extras(fitting);
    forward->extras =
        lane_host(lane, forward->pass.store, forward->pass.atoms * width, sizeof(double));
    for (int f = 0; width && forward->geometry && f < forward->pass.frames && !lane->failed; f++) {
        const Frame *frame = &forward->frames[f];
        const double *own = frame->inputs[INPUT_ATOM];
        for (size_t i = 0; i < (size_t)frame->atoms; i++)
            if (frame->types[i] >= 0 && forward->geometry[f].number)
                fitting_write_extras(fitting, frame->inputs[INPUT_FRAME],
                                     own ? own + i * fitting->atom_parameters : NULL,
                                     forward->extras + forward->geometry[f].number[i] * width);
    }
}

static void gather_charge_spin(Forward *forward, Lane *lane, int *culprit) {
    Pass *pass = &forward->pass;
    double *values = lane_host(lane, pass->store, 2 * (size_t)pass->frames, sizeof *values);
    for (size_t f = 0; f < (size_t)pass->frames && !lane->failed; f++) {
        const double *given = forward->frames[f].inputs[INPUT_CHARGE_SPIN];
        double charge = values[2 * f] = given[0], spin = values[2 * f + 1] = given[1];
        if (charge >= LOWEST_CHARGE && charge < LOWEST_CHARGE + CHARGES && spin >= 0 &&
            spin < SPINS)
            continue;
        LANE_FAIL(lane, "expected a charge from %d to %d and a spin from 0 to %d, found %g and %g",
                  LOWEST_CHARGE, LOWEST_CHARGE + CHARGES - 1, SPINS - 1, charge, spin);
        *culprit = (int)f;
    }
    pass->charge_spin = values;
}

static void run_block(const Forward *forward, Lane *lane, Block *block) {
    const Descriptor *descriptor = forward->network->descriptor;
    const Fitting *fitting = &forward->network->fitting;
    const int width = descriptor->width, extras = fitting_extras(fitting);
    bool last = forward->stage == descriptor->stages - 1;
    Matrix inputs = last ? lane_matrix(lane, NULL, block->atoms, width + extras) : (Matrix){0};
    StoreMark mark = lane_mark(lane);
    descriptor->run(descriptor, forward->state, lane, block, forward->stage,
                    matrix_columns(inputs, 0, width));
    lane_rewind(lane, mark);
    if (!last)
        return;
    const double *own_extras = forward->extras + (size_t)block->first_atom * extras;
    run_copy(lane, rows_of(lane_upload_matrix(lane, NULL, own_extras, block->atoms, extras)),
             matrix_columns(inputs, width, extras));
    const int32_t *types = forward->types + block->first_atom;
    double *energies = forward->energies + block->first_atom;
    fitting_run(fitting, lane, inputs, types, energies);
    if (forward->network->pair_table)
        pair_table_blend(forward->network->pair_table, lane, block, types, energies);
}

static void block_task(Forward *forward, Lane *lane, int number) {
    StoreMark mark = lane_mark(lane);
    lane_enter(lane);
    run_block(forward, lane, &forward->blocks[number]);
    lane_rewind(lane, mark);
    if (!lane->failed)
        return;
    pthread_mutex_lock(&forward->lock);
    if (number < forward->failed_block) {
        forward->failed_block = number;
        forward->error = lane->error;
    }
    pthread_mutex_unlock(&forward->lock);
}

static void shared_block_task(void *argument, int number, Worker *worker) {
    Forward *forward = argument;
    block_task(forward, &forward->seats[worker_index(worker)].lane, number);
}

static void blame_atoms(const Forward *forward, Lane *lane, const int atoms[2], int *culprit) {
    int found[2] = {-1, -1};
    for (int f = 0; f < forward->pass.frames; f++)
        for (int i = 0; i < forward->frames[f].atoms; i++)
            for (int side = 0; side < 2; side++)
                if (forward->frames[f].types[i] >= 0 &&
                    forward->geometry[f].number[i] == atoms[side]) {
                    found[side] = i;
                    *culprit = f;
                }
    if (atoms[1] >= 0)
        error_set(&lane->error, "atoms %d and %d are less than %g Å apart", MIN(found[0], found[1]),
                  MAX(found[0], found[1]), MIN_DISTANCE);
}

// On a GPU a pass stays in one lane, whose operations run in order.
static void run_stages(Forward *forward, Lane *lane, Worker *worker, int *culprit) {
    const int blocks = forward->failed_block = forward->pass.blocks;
    for (; forward->stage < forward->network->descriptor->stages && !lane->failed;
         forward->stage++) {
        if (lane->backend->on_host)
            worker_share(worker, blocks, shared_block_task, forward);
        for (int i = 0; !lane->backend->on_host && i < blocks && !lane->failed; i++)
            block_task(forward, lane, i);
        lane->failed = forward->failed_block < blocks;
        if (lane->failed)
            lane->error = forward->error;
        if (lane->failed && forward->blocks[forward->failed_block].culprits[0] >= 0)
            blame_atoms(forward, lane, forward->blocks[forward->failed_block].culprits, culprit);
    }
}

static void hand_out_energies(const Forward *forward, Lane *lane, int *culprit) {
    const Model *model = forward->network->model;
    for (int f = 0; f < forward->pass.frames && !lane->failed; f++) {
        const Frame *frame = &forward->frames[f];
        *frame->cut_atoms = 0;
        for (int i = 0; i < frame->atoms; i++) {
            int type = frame->types[i];
            *frame->cut_atoms += type >= 0 && forward->pass.cut[forward->geometry[f].number[i]];
            frame->energies[i] =
                type < 0 || model->excluded[type]
                    ? 0
                    : forward->energies[forward->geometry[f].number[i]] + model->bias[type];
            if (!isfinite(frame->energies[i])) {
                LANE_FAIL(lane, "the model's energy for atom %d is not finite", i);
                *culprit = f;
            }
        }
    }
}

void network_run(Network *network, Seat *seats, Worker *worker, const Frame *frames, int count,
                 Volume volume, int *culprit) {
    Seat *seat = &seats[worker_index(worker)];
    Lane *lane = &seat->lane;
    Descriptor *descriptor = network->descriptor;
    Forward forward = {.network = network,
                       .seats = seats,
                       .frames = frames,
                       .pass = {.store = &seat->pass, .frames = count, .volume = volume},
                       .lock = PTHREAD_MUTEX_INITIALIZER};
    Pass *pass = &forward.pass;
    StoreMark mark = lane_mark(lane);
    *culprit = -1;
    number_atoms(&forward, lane);
    cut_blocks(&forward, lane);
    gather_extras(&forward, lane);
    if (descriptor->takes_charge_spin)
        gather_charge_spin(&forward, lane, culprit);
    forward.energies = lane_host(lane, pass->store, pass->atoms, sizeof(double));
    pass->cut = lane_host(lane, pass->store, pass->atoms, sizeof(bool));
    if (pass->cut)
        memset(pass->cut, 0, pass->atoms);
    pass->cells = cells_build(lane, pass->store, forward.geometry, count, pass->atoms,
                              descriptor->cutoff, culprit);
    if (!lane->failed)
        forward.state = descriptor->begin(descriptor, lane, pass);
    run_stages(&forward, lane, worker, culprit);
    if (!lane->backend->dry)
        hand_out_energies(&forward, lane, culprit);
    lane_rewind(lane, mark);
}
