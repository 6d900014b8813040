#include "formats/model/older_releases.h"

#include "base/util.h"

static bool has_tensor(const ModelFile *file, const char *prefix, const char *name) {
    char full[200];
    snprintf(full, sizeof full, "%s%s", prefix, name);
    return node_get(file->tensors, full) != NULL;
}

static bool add_flag(ModelFile *file, Node *section, const char *key, bool value, Error *error) {
    return !node_is(section, NODE_MAP) || node_get(section, key) ||
           node_add(&file->arena, section, key, node_number(&file->arena, NODE_BOOL, value, error),
                    error);
}

static bool complete(ModelFile *file, Node *descriptor, const char *prefix, Error *error) {
    // These came in with 3.0.0b4, switched on. Before it, DPA-2 worked as if they were off.
    static const char *const DPA2[] = {"g1_out_mlp", "g1_out_conv", "use_sqrt_nnei"};
    Node *repformer = node_get(descriptor, "repformer");
    if (!node_get(repformer, DPA2[0]) &&
        !has_tensor(file, prefix, "repformers.layers.0.g1_self_mlp.matrix"))
        for (int i = 0; i < COUNT_OF(DPA2); i++)
            if (!add_flag(file, repformer, DPA2[i], false, error))
                return false;
    // The type embedding had a bias before there was a setting for it.
    return !has_tensor(file, prefix, "type_embedding.embedding.embedding_net.layers.0.bias") ||
           add_flag(file, descriptor, "use_tebd_bias", true, error);
}

// DPA-3 of release 3.1.3 took the charge and spin from fparam. DeePMD-kit saves every setting that
// it knows, and these two came after that release.
static bool predates_charge_spin_array(const Node *descriptor) {
    return node_says(node_get(descriptor, "type"), "dpa3") &&
           !node_get(descriptor, "default_chg_spin") &&
           !node_get(node_get(descriptor, "repflow"), "sequential_update");
}

bool older_releases_complete(ModelFile *file, Error *error) {
    enum { MOST_PARTS = 100 }; // more are refused later
    Node *descriptor = node_get(file->settings, "descriptor"),
         *parts = node_get(descriptor, "list");
    for (int i = 0; node_is(parts, NODE_LIST) && i < MIN(parts->count, MOST_PARTS); i++) {
        char prefix[64];
        snprintf(prefix, sizeof prefix, "descriptor.descrpt_list.%d.", i);
        if (!complete(file, parts->entries[i].value, prefix, error))
            return false;
    }
    return complete(file, descriptor, "descriptor.", error) &&
           (!predates_charge_spin_array(descriptor) ||
            model_file_add_convention(file, "charge_spin_in_fparam", error));
}
