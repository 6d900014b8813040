// The block that se_e2_a, se_e2_r, DPA-1 and DPA-2's repinit share. For one atom, with a row
// (s_j, h_j) of R for each of its N slots:
//
//   G_j = embedding(s_j, types), and then any layers of attention
//   moments = R'G / N                          4 rows
//   D = the first `axes` rows of moments' moments
//
// or, if the block is radial, D = sum over j of G_j / N / 5.
//
// For speed, the empty slots are one edge that is weighted by their number; without attention, G is
// summed as it is made, and never stored; and of D's symmetric square only one half is made.
#pragma once

#include "models/descriptors/descriptor.h"
#include "models/layers/edge_attention.h"
#include "models/layers/embedding.h"

typedef struct {
    EnvironmentSpec environment;
    EmbeddingSpec embedding; // its bounds are filled in
    bool smooth;             // the gate and the attention fade out at the cutoff
    AttentionSpec attention;
} TwoBodySpec;

// Reads axis_neuron and the environment's settings. NULL on failure.
Descriptor *two_body_load(const Scope *scope, const TwoBodySpec *spec);

extern const Integers TWO_BODY_WIDTHS; // the default of "neuron"
