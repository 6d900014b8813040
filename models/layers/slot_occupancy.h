// How more neighbours than `sel` share the slots of a smooth softmax, where none is cut off. An
// edge with the switch sw occupies t (2 - t) of a slot, where t = min(u sw, 1), and u is such that
// the edges of its centre fill all the slots. See Attention in kernels/operations.h.
#pragma once

#include "kernels/neighbors/graph.h"

// One column, with a row for each edge. It is absent if no centre has more edges than slots.
Matrix slot_occupancies(Stream *stream, MemoryPool *pool, const Graph *graph, int slots);
