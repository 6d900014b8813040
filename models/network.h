// A model's network, loaded into a backend, and its forward pass.
#pragma once

#include "base/pipeline.h"
#include "kernels/stream.h"
#include "models/layers/data_size.h"
#include "models/model.h"

typedef struct Network Network;

// Refuses, by name and with ERROR_NOT_IMPLEMENTED, whatever in the model is not implemented. The
// model, the backend and the budget must outlive the result. NULL on failure.
Network *network_load(const Model *model, Backend *backend, Budget *budget, Error *error);

// Accepts NULL.
void network_free(Network *network);

// What a frame may give besides its geometry.
typedef enum { INPUT_FRAME, INPUT_ATOM, INPUT_CHARGE_SPIN, INPUT_COUNT } InputKind;

typedef struct {
    const char *array;      // its name in the data
    int width;              // for the frame, or for each atom; 0 if the network does not take it
    const double *fallback; // may be NULL
} NetworkInput;

NetworkInput network_input(const Network *network, InputKind kind);

// Whether the first two values of INPUT_FRAME are the charge and spin.
bool network_has_charge_spin_in_fparam(const Network *network);

// Whether the DataSize that network_run is given decides if it uses tables.
bool network_has_optional_tables(const Network *network);

// Where its weights and tables are.
const MemoryPool *network_pool(const Network *network);

// About how many atoms a pass should have.
int network_pass_atoms(const Network *network);

typedef struct {
    int atoms;
    const int32_t *types; // numbered as in the model; negative for padding
    const double *coordinates;
    const double *box; // NULL in open space
    const double *inputs[INPUT_COUNT];
    double *energies; // receives each atom's, with the bias; 0 for padding
    int *cut_atoms;   // receives how many have more neighbours than the model has slots
} NetworkFrame;

// What one thread computes with.
typedef struct {
    Stream stream;
    MemoryPool pass_pool;
} WorkerState;

// `worker_states` has one for each worker. The caller has entered its own stream, and resets its
// `pass_pool` afterwards. On failure the error is in that stream, and `*faulty_frame` is the frame
// at fault, or -1.
void network_run(Network *network, WorkerState *worker_states, Worker *worker,
                 const NetworkFrame *frames, int count, DataSize data_size, int *faulty_frame);
