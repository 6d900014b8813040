#include "models/load/conventions.h"

#define DEFAULT_LEAST_LENGTH 1e-12F // as in torch.nn.functional.normalize

#define FLAG(name) .name = node_is_true(node_get(map, #name))

Conventions conventions_read(const Node *map) {
    const Node *length = node_get(map, "least_length");
    return (Conventions){FLAG(empty_has_own_type),
                         FLAG(switch_from_radial),
                         FLAG(sel_only_normalizes),
                         FLAG(exclusions_drop_empty_slots),
                         FLAG(excluded_pairs_have_no_net),
                         FLAG(sel_cuts_by_type_only),
                         FLAG(fitting_residual_only_within),
                         FLAG(vacuum_keeps_type_vector),
                         FLAG(vacuum_only_for_listed_types),
                         FLAG(charge_spin_in_fparam),

                         .least_length = node_is(length, NODE_NUMBER) ? (float)length->number
                                                                      : DEFAULT_LEAST_LENGTH,
                         .not_implemented = node_get(map, "not_implemented")};
}
