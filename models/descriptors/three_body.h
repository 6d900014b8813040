// The block that se_e3, se_e3_tebd and DPA-2's three-body part share: embed the dot product of
// each two neighbours' directions, and sum.
#pragma once

#include "models/layers/embedding.h"
#include "models/layers/environment.h"

typedef struct {
    EnvironmentSpec environment;
    Surroundings surroundings;
    EmbeddingSpec embedding; // its key, slots and bounds are filled in
    bool smooth;             // the gate fades out at the cutoff
} ThreeBodySpec;

// Reads the environment's settings. NULL on failure.
Descriptor *three_body_load(const Scope *scope, const ThreeBodySpec *spec);

extern const Integers THREE_BODY_WIDTHS;
