#include "formats/model/common/tensor_names.h"

#include "base/util.h"

#include <string.h>

enum { MAX_DEPTH = 40, MAX_STEPS = 10 * 1000 * 1000 };

bool tensor_walk_into(const TensorWalk *walk, const char *key, int index, TensorWalk *inner,
                      Error *error) {
    char number[16];
    snprintf(number, sizeof number, "%d", index);
    key = key ? key : number;
    inner->depth = walk->depth + 1;
    inner->steps = walk->steps;
    int length = snprintf(inner->name, sizeof inner->name, "%s%s%s", walk->name,
                          walk->name[0] && key[0] ? "." : "", key);
    return (length < MAX_TENSOR_NAME && inner->depth <= MAX_DEPTH && ++*walk->steps <= MAX_STEPS) ||
           FAIL(error, "its modules are too many, nested too deeply, or have names too long");
}

const char *tensor_part_in_torch(const char *part) {
    static const char *const NAMES[][2] = {{"@variables", ""},
                                           {"w", "matrix"},
                                           {"b", "bias"},
                                           {"davg", "mean"},
                                           {"dstd", "stddev"},
                                           {"embeddings", "filter_layers"},
                                           {"embeddings_strip", "filter_layers_strip"},
                                           {"nets", "filter_layers"},
                                           {"fitting", "fitting_net"},
                                           {"list", "descrpt_list"},
                                           {"repinit_variable", "repinit"},
                                           {"repinit_three_body_variable", "repinit_three_body"},
                                           {"repformers_variable", "repformers"},
                                           {"repformer_layers", "layers"},
                                           {"repflow_variable", "repflows"},
                                           {"repflow_layers", "layers"},
                                           {"tab", ""}};
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strcmp(part, NAMES[i][0]) == 0)
            return NAMES[i][1];
    return part;
}

static void replace(char *name, const char *from, const char *to) {
    char *at = strstr(name, from);
    if (at)
        memmove(mempcpy(at, to, strlen(to)), at + strlen(from), strlen(at + strlen(from)) + 1);
}

bool model_file_add_tensor(ModelFile *file, const char *name, Node *tensor, Error *error) {
    // None of the new names is longer. "models" are the network and the pair table.
    static const char *const SHORTER[][2] = {{"atomic_model.", ""},
                                             {"backbone_model.", ""}, // of a spin model

                                             {".sea.", "."},
                                             {".seat.", "."},
                                             {".se_atten.", "."},
                                             {".se_ttebd.", "."},
                                             {"models.0.out_", "network.out_"},
                                             {"models.0.", ""},
                                             {"models.1.", "table."}};
    if (strstr(name, "._networks.")) // a second name for the same nets
        return true;
    char *own = arena_printf(&file->arena, error, "%s", name);
    for (int i = 0; own && i < COUNT_OF(SHORTER); i++)
        replace(own, SHORTER[i][0], SHORTER[i][1]);
    return own && node_add(&file->arena, file->tensors, own, tensor, error);
}
