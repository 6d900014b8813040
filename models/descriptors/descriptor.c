// Chooses a descriptor by name, and joins descriptors.
#include "models/descriptors/descriptor.h"

#include "base/util.h"
#include "models/layers/environment.h"

#include <stdio.h>
#include <string.h>

enum { MAX_PARTS = 16 };

typedef struct {
    Descriptor base;
    Descriptor *parts[MAX_PARTS];
    int count;
} Joined;

static void *begin_joined(Descriptor *descriptor, Stream *stream, const Pass *pass) {
    Joined *joined = (Joined *)descriptor;
    void **states = stream_host(stream, pass->pool, joined->count, sizeof *states);
    for (int i = 0; i < joined->count && !stream->failed; i++)
        states[i] = joined->parts[i]->begin(joined->parts[i], stream, pass);
    return states;
}

// Parts with fewer stages start later, so that all end together.
static void run_joined(const Descriptor *descriptor, void *state, Stream *stream, Block *block,
                       int stage, Matrix out) {
    const Joined *joined = (const Joined *)descriptor;
    for (int i = 0, column = 0; i < joined->count; column += joined->parts[i++]->width) {
        const Descriptor *part = joined->parts[i];
        int own_stage = stage - (descriptor->stages - part->stages);
        PoolMark mark = stream_mark(stream);
        if (own_stage >= 0 && !stream->failed)
            part->run(part, ((void **)state)[i], stream, block, own_stage,
                      matrix_columns(out, column, part->width));
        stream_rewind(stream, mark);
    }
}

// DeePMD-kit's list for the whole has the most slots of any part: of each type, if no part shares
// its slots between types.
static void join_lists(const Scope *scope, Joined *joined) {
    Descriptor *whole = &joined->base;
    int *type_slots = scope_keep(scope, scope->loader->type_count, sizeof *type_slots);
    bool shared = false;
    int sum = 0;
    for (int i = 0; type_slots && i < joined->count; i++) {
        const Descriptor *part = joined->parts[i];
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

Descriptor *descriptors_joined(const Scope *scope, Descriptor *const *parts, int count) {
    Joined *joined = scope_keep(scope, 1, sizeof *joined);
    if (!joined)
        return NULL;
    Descriptor *whole = &joined->base;
    *joined = (Joined){.base = {.begin = begin_joined, .run = run_joined}, .count = count};
    for (int i = 0; i < count; i++) {
        joined->parts[i] = parts[i];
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
    int *places = scope_keep(scope, whole->features, sizeof *places);
    whole->places = places;
    for (int i = 0, first = 0; places && i < count; first += parts[i++]->width)
        for (int feature = 0; feature < descriptor_features(parts[i]); feature++)
            *places++ = first + descriptor_place(parts[i], feature);
    join_lists(scope, joined);
    return scope_failed(scope) ? NULL : whole;
}

static Descriptor *load_single(const Scope *scope) {
    static const struct {
        const char *name;
        Descriptor *(*load)(const Scope *scope);
    } KINDS[] = {{"se_e2_a", se_e2_a_load}, {"se_a", se_e2_a_load}, {"se_e2_r", se_e2_r_load},
                 {"se_r", se_e2_r_load},    {"se_e3", se_e3_load},  {"se_at", se_e3_load},
                 {"se_a_3be", se_e3_load},  {"se_t", se_e3_load},   {"se_e3_tebd", se_e3_tebd_load},
                 {"se_atten", dpa1_load},   {"dpa1", dpa1_load},    {"se_atten_v2", dpa1_v2_load},
                 {"dpa2", dpa2_load},       {"dpa3", dpa3_load}};
    const char *name = setting_text(scope, "type", NULL);
    settings_ignore(scope, "precision trainable seed set_davg_zero ntypes type_map");
    for (int i = 0; i < COUNT_OF(KINDS) && !scope_failed(scope); i++)
        if (strcmp(name, KINDS[i].name) == 0) {
            Descriptor *descriptor = KINDS[i].load(scope);
            settings_finish(scope);
            return scope_failed(scope) ? NULL : descriptor;
        }
    setting_not_implemented(scope, "type", "'%s' is not implemented", name);
    return NULL;
}

static Descriptor *load_hybrid(const Scope *scope) {
    Node *list = setting(scope, "list");
    if (!node_is(list, NODE_LIST) || list->count < 1 || list->count > MAX_PARTS) {
        setting_fail(scope, "list", "expected 1 to %d descriptors", MAX_PARTS);
        return NULL;
    }
    Descriptor *parts[MAX_PARTS];
    for (int i = 0; i < list->count; i++) {
        Scope part = scope_module(scope, "descrpt_list.%d", i);
        part.settings = list->entries[i].value;
        snprintf(part.path, sizeof part.path, "descriptor.list[%d].", i);
        parts[i] = load_single(&part);
    }
    settings_ignore(scope, "ntypes type_map");
    settings_finish(scope);
    return descriptors_joined(scope, parts, list->count);
}

Descriptor *descriptor_load(const Scope *scope) {
    bool hybrid = strcmp(setting_text(scope, "type", NULL), "hybrid") == 0;
    Descriptor *descriptor = hybrid ? load_hybrid(scope) : load_single(scope);
    if (descriptor)
        environments_confine(scope->loader, descriptor);
    return descriptor;
}
