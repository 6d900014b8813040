// Ways in which a model may compute otherwise than DeePMD-kit's PyTorch backend does today, and
// that none of its own settings tell. The reader of its file gives them as a map, whose keys are
// the names of these fields. All flags are false unless it does.
#pragma once

#include "base/trees/tree.h"

typedef struct {
    // Where all types share the slots.
    bool empty_has_own_type; // whose type vector is zero; see EdgeRule
    bool switch_from_radial; // the switch is rebuilt from s(r); see EdgeRule
    // Every neighbour within rcut counts, and there are no empty slots: sel is only a divisor.
    bool sel_only_normalizes;

    // Where each type has its own slots.
    bool exclusions_drop_empty_slots; // all slots of an excluded type add nothing, empty or not
    bool excluded_pairs_have_no_net;  // their embedding nets are not stored
    bool sel_cuts_by_type_only;       // no first cut to the nearest sum(sel) of all types

    float least_length; // that attention divides a vector by, to make it a unit vector

    // Of the fitting net. A "vacuum" is the input of a lone atom; see heads/fitting.h.
    bool fitting_residual_only_within; // only hidden layers after the first that keep the width
    bool vacuum_keeps_type_vector;
    bool vacuum_only_for_listed_types; // not for those past the end of atom_ener

    bool charge_spin_in_fparam; // as its first two values

    // A map from the paths of settings, such as "descriptor.exclude_types", to the messages that
    // they are refused with when they are read. May be NULL.
    const Node *not_implemented;
} Conventions;

// `map` may be NULL, and must outlive the result.
Conventions conventions_read(const Node *map);
