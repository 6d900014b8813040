#include "models/descriptors/registry.h"

#include "base/util.h"
#include "models/descriptors/concat.h"

#include <stdio.h>
#include <string.h>

static const DescriptorKind *const KINDS[] = {
    &DESCRIPTOR_SE_E2_A, &DESCRIPTOR_SE_E2_R,     &DESCRIPTOR_SE_E3, &DESCRIPTOR_SE_E3_TEBD,
    &DESCRIPTOR_DPA1,    &DESCRIPTOR_SE_ATTEN_V2, &DESCRIPTOR_DPA2,  &DESCRIPTOR_DPA3};

const DescriptorKind *descriptor_kind(const char *name) {
    for (int i = 0; i < COUNT_OF(KINDS); i++)
        for (int j = 0; j < MAX_DESCRIPTOR_NAMES && KINDS[i]->names[j]; j++)
            if (strcmp(name, KINDS[i]->names[j]) == 0)
                return KINDS[i];
    return NULL;
}

static Descriptor *load_single(const Scope *scope) {
    const char *name = setting_text(scope, "type", NULL);
    const DescriptorKind *kind = descriptor_kind(name);
    if (!kind)
        setting_not_implemented(scope, "type", "'%s' is not implemented", name);
    if (!kind || scope_failed(scope))
        return NULL;
    settings_ignore(scope, "precision trainable seed set_davg_zero ntypes type_map");
    Descriptor *descriptor = kind->load(scope);
    settings_finish(scope);
    return scope_failed(scope) ? NULL : descriptor;
}

static Descriptor *load_hybrid(const Scope *scope) {
    Node *list = setting(scope, "list");
    if (!node_is(list, NODE_LIST) || list->count < 1 || list->count > MAX_DESCRIPTOR_PARTS) {
        setting_fail(scope, "list", "expected 1 to %d descriptors", MAX_DESCRIPTOR_PARTS);
        return NULL;
    }
    Descriptor *parts[MAX_DESCRIPTOR_PARTS];
    for (int i = 0; i < list->count; i++) {
        Scope part = scope_module(scope, "descrpt_list.%d", i);
        part.settings = list->entries[i].value;
        snprintf(part.path, sizeof part.path, "descriptor.list[%d].", i);
        parts[i] = load_single(&part);
    }
    settings_ignore(scope, "ntypes type_map");
    settings_finish(scope);
    return descriptors_concat(scope, parts, list->count);
}

Descriptor *descriptor_load(const Scope *scope) {
    bool hybrid = strcmp(setting_text(scope, "type", NULL), "hybrid") == 0;
    Descriptor *descriptor = hybrid ? load_hybrid(scope) : load_single(scope);
    if (descriptor)
        environments_confine(scope->loader, descriptor->cutoff, descriptor->slots);
    return descriptor;
}
