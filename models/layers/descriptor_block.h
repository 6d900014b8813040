// A descriptor block, in DeePMD-kit's sense: a part of a descriptor with its own rcut, rcut_smth
// and sel. This says where those settings are, both in a saved model (environment.h reads them)
// and in a training input (stats/prepare/input_blocks.h does).
#pragma once

#include <math.h>
#include <stdbool.h>

enum { SEL_REQUIRED = 0, SEL_AUTO = -1 };

// A length of NaN must be given.
typedef struct {
    double rcut, rcut_smth;
    int sel; // a number of slots, SEL_REQUIRED, or in a training input SEL_AUTO
} BlockDefaults;

#define NO_DEFAULTS {.rcut = NAN, .rcut_smth = NAN, .sel = SEL_REQUIRED}

// For DeePMD-kit's rules on how the blocks of one descriptor go together in training. DPA-2 has a
// block of each of its three roles, in this order, and DPA-3 of its two.
typedef enum {
    ROLE_ALONE,
    ROLE_REPINIT,
    ROLE_THREE_BODY,
    ROLE_REPFORMER,
    ROLE_EDGES,
    ROLE_ANGLES
} BlockRole;

typedef struct {
    const char *section; // that holds the keys; NULL for the descriptor's own
    const char *rcut_key, *rcut_smth_key, *sel_key;
    // DeePMD-kit has two sets of defaults, and so must we. It fills in a training input from the
    // schema of its arguments, but hands a saved model's settings straight to the descriptor's
    // class.
    BlockDefaults in_model, in_training_input;
    bool by_type; // sel has a number for each type; otherwise the types share the slots
    bool radial;  // the environment matrix has only its first column
    BlockRole role;
} DescriptorBlock;

// The fields that all descriptors of one block have in common.
#define SINGLE_BLOCK_KEYS                                                                          \
    .rcut_key = "rcut", .rcut_smth_key = "rcut_smth", .sel_key = "sel", .in_model = NO_DEFAULTS,   \
    .in_training_input = {.rcut = 6, .rcut_smth = 0.5, .sel = SEL_AUTO}
