// The block that se_e2_a, se_e2_r, DPA-1 and DPA-2's first part share: embed each neighbour's
// distance, let the neighbours attend to each other, and contract them with their directions.
#pragma once

#include "models/layers/edge_attention.h"
#include "models/layers/embedding.h"
#include "models/layers/environment.h"

typedef struct {
    EnvironmentSpec environment; // with one component, the result is a mean and has no axes
    Surroundings surroundings;
    EmbeddingSpec embedding; // its bounds are filled in
    bool smooth;             // the gate and the attention fade out at the cutoff
    AttentionSpec attention;
} TwoBodySpec;

// Reads axis_neuron and the environment's settings. NULL on failure.
Descriptor *two_body_load(const Scope *scope, const TwoBodySpec *spec);

extern const Integers TWO_BODY_WIDTHS;
