#include "models/descriptors/concat.h"

#include "base/util.h"

#include <assert.h>

typedef struct {
    Descriptor base;
    Descriptor *parts[MAX_DESCRIPTOR_PARTS];
    int count;
} Concat;

static void *start_parts(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    Concat *concat = (Concat *)descriptor;
    void **states = stream_host(stream, pass->pool, concat->count, sizeof *states);
    for (int i = 0; i < concat->count && !stream->failed; i++)
        states[i] = concat->parts[i]->start_pass(concat->parts[i], stream, pass);
    return states;
}

// Parts with fewer stages start later, so that all end together.
static void run_parts(const Descriptor *descriptor, void *state, Stream *stream, AtomBlock *block,
                      int stage, Matrix out) {
    const Concat *concat = (const Concat *)descriptor;
    for (int i = 0, column = 0; i < concat->count; column += concat->parts[i++]->width) {
        const Descriptor *part = concat->parts[i];
        int own_stage = stage - (descriptor->stages - part->stages);
        PoolMark mark = stream_mark(stream);
        if (own_stage >= 0 && !stream->failed)
            part->run_stage(part, ((void **)state)[i], stream, block, own_stage,
                            matrix_columns(out, column, part->width));
        stream_rewind(stream, mark);
    }
}

// DeePMD-kit's list for the whole has the most slots of any part: of each type, if no part shares
// its slots between types.
static void merge_neighbor_lists(const Scope *scope, Concat *concat) {
    Descriptor *whole = &concat->base;
    int *type_slots = scope_keep(scope, scope->loader->type_count, sizeof *type_slots);
    bool shared = false;
    int sum = 0;
    for (int i = 0; type_slots && i < concat->count; i++) {
        const Descriptor *part = concat->parts[i];
        whole->cutoff = MAX(whole->cutoff, part->cutoff);
        whole->slots = MAX(whole->slots, part->slots);
        shared |= !part->type_slots;
        for (int type = 0; part->type_slots && type < scope->loader->type_count; type++) {
            sum += MAX(part->type_slots[type] - type_slots[type], 0);
            type_slots[type] = MAX(type_slots[type], part->type_slots[type]);
        }
    }
    if (!shared) {
        whole->slots = sum;
        whole->type_slots = type_slots;
    }
}

Descriptor *descriptors_concat(const Scope *scope, Descriptor *const *parts, int count) {
    assert(count <= MAX_DESCRIPTOR_PARTS);
    Concat *concat = scope_keep(scope, 1, sizeof *concat);
    if (!concat)
        return NULL;
    Descriptor *whole = &concat->base;
    *concat = (Concat){.base = {.start_pass = start_parts, .run_stage = run_parts}, .count = count};
    for (int i = 0; i < count; i++) {
        concat->parts[i] = parts[i];
        whole->width += parts[i]->width;
        whole->features += descriptor_features(parts[i]);
        whole->atom_floats += parts[i]->atom_floats;
        whole->type_columns = parts[i]->type_columns;
        whole->stages = MAX(whole->stages, parts[i]->stages);
        if (parts[i]->takes_charge_spin && whole->takes_charge_spin)
            setting_fail(scope, "list", "only one part may take charge and spin");
        if (parts[i]->takes_charge_spin) {
            whole->takes_charge_spin = true;
            whole->default_charge_spin = parts[i]->default_charge_spin;
        }
    }
    int *columns = scope_keep(scope, whole->features, sizeof *columns);
    whole->feature_columns = columns;
    for (int i = 0, first = 0; columns && i < count; first += parts[i++]->width)
        for (int feature = 0; feature < descriptor_features(parts[i]); feature++)
            *columns++ = first + descriptor_feature_column(parts[i], feature);
    merge_neighbor_lists(scope, concat);
    return scope_failed(scope) ? NULL : whole;
}

typedef struct {
    Descriptor base;
    Matrix vectors;
} TypeVectors;

static void *start_without_state(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    (void)descriptor, (void)stream, (void)pass;
    return NULL;
}

static void copy_type_vectors(const Descriptor *descriptor, void *state, Stream *stream,
                              AtomBlock *block, int stage, Matrix out) {
    (void)state, (void)stage;
    run_copy(stream, block_types(block, ((const TypeVectors *)descriptor)->vectors), out);
}

Descriptor *descriptor_with_type_vectors(const Scope *scope, Descriptor *descriptor,
                                         HostMatrix vectors) {
    if (!setting_flag(scope, "concat_output_tebd", true))
        return descriptor;
    TypeVectors *self = scope_keep(scope, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (TypeVectors){.base = {.width = vectors.columns,
                                   .type_columns = vectors.columns,
                                   .stages = 1,
                                   .start_pass = start_without_state,
                                   .run_stage = copy_type_vectors},
                          .vectors = host_matrix_upload(scope, vectors)};
    return descriptors_concat(scope, (Descriptor *[]){descriptor, &self->base}, 2);
}
