// The kinds of descriptor, by the names that "type" takes. Both the loading of a network and
// `dpstats prepare` look them up here.
//
// A new kind defines a DescriptorKind in its own file, is declared below, and is listed in
// registry.c. So that `prepare` refuses keys that DeePMD-kit would, also give its keys in
// formats/model/training/training_keys.c.
#pragma once

#include "models/descriptors/descriptor.h"

enum { MAX_DESCRIPTOR_NAMES = 4 };

typedef struct {
    const char *names[MAX_DESCRIPTOR_NAMES]; // the name, then its aliases
    // Reads its settings and tensors. After a failure in the stream, the result is not used.
    Descriptor *(*load)(const Scope *scope);
    const DescriptorBlock *blocks;
    int block_count;
} DescriptorKind;

extern const DescriptorKind DESCRIPTOR_SE_E2_A, DESCRIPTOR_SE_E2_R, DESCRIPTOR_SE_E3,
    DESCRIPTOR_SE_E3_TEBD;                                           // se_descriptors.c
extern const DescriptorKind DESCRIPTOR_DPA1, DESCRIPTOR_SE_ATTEN_V2; // dpa1.c
extern const DescriptorKind DESCRIPTOR_DPA2;                         // dpa2.c
extern const DescriptorKind DESCRIPTOR_DPA3;                         // dpa3.c

// NULL if there is none, as for "hybrid", which is only a list of others.
const DescriptorKind *descriptor_kind(const char *name);

// Loads the section "descriptor" of any kind, or a hybrid. NULL on failure.
Descriptor *descriptor_load(const Scope *scope);
