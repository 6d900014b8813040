// The block that se_e3, se_e3_tebd and DPA-2's three-body part share. For one atom, with h_j the
// EDGE_ANGULAR of its neighbour j:
//
//   t_jk = h_j . h_k
//   D = sum over j, k of t_jk embedding(t_jk, types of j and k) / N^2
//
// With slots by type, N^2 is the product of the two types' slots, and is folded into the tables.
// Empty slots have h = 0, and add nothing. Tables hold the mean of both orders of the types, so
// that only the pairs with j <= k need be made.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/layers/embedding.h"

typedef struct {
    EnvironmentSpec environment;
    EmbeddingSpec embedding; // its key, slots and bounds are filled in
    bool smooth;             // the gate fades out at the cutoff
} ThreeBodySpec;

// Reads the environment's settings. NULL on failure.
Descriptor *three_body_load(const Scope *scope, const ThreeBodySpec *spec);

extern const Integers THREE_BODY_WIDTHS; // the default of "neuron"
