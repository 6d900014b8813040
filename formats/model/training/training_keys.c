#include "formats/model/training/training_keys.h"

#include "base/util.h"

#include <string.h>

// A word is "NAME|ALIAS:KINDS". The kinds are b for a bool, i an integer, n any number, t a text,
// l a list, w a list of texts, m a section, and 0 null. A word without kinds takes anything.
static const char ROOT[] = "model:m learning_rate:m optimizer:m training:m validating:m nvnmd:m ";
static const char MODEL[] =
    "type:t type_map:tw data_stat_nbatch:i data_stat_protect:n data_bias_nsample:i use_srtab:t "
    "smin_alpha:n sw_rmin:n sw_rmax:n pair_exclude_types:l atom_exclude_types:l "
    "preset_out_bias:0m srtab_add_bias:b type_embedding:m modifier:m compress:m spin:m "
    "finetune_head:t descriptor:mt fitting_net:mt model_branch_alias:w info:m bridging_method:t "
    "bridging_r_inner:n bridging_r_outer:n ";
static const char FITTING[] =
    "type:t numb_fparam:i numb_aparam:i default_fparam:0l dim_case_embd:i neuron|n_neuron:l "
    "activation_function:t precision:t resnet_dt:b trainable:bl rcond:0n seed:0i atom_ener:l "
    "layer_name:l use_aparam_as_mask:b ";
#define ANY_DESCRIPTOR "type:t precision:t trainable:b seed:0i exclude_types:l env_protection:n "
#define ONE_BLOCK "rcut:n rcut_smth:n neuron:l activation_function:t resnet_dt:b set_davg_zero:b "
#define ATTENTION                                                                                  \
    "sel:ilt axis_neuron|n_axis_neuron:i lmax:i type_one_side:b attn:i attn_layer:i attn_dotr:b "  \
    "attn_mask:b trainable_ln:b ln_eps:0n tebd_dim:i use_econf_tebd:b use_tebd_bias:b "            \
    "scaling_factor:n normalize:b temperature:n concat_output_tebd:b "
static const char SE_E2_A[] =
    ANY_DESCRIPTOR ONE_BLOCK "sel:lt axis_neuron|n_axis_neuron:i type_one_side:b ";
static const char SE_E2_R[] = ANY_DESCRIPTOR ONE_BLOCK "sel:lt type_one_side:b ";
static const char SE_E3[] = ANY_DESCRIPTOR ONE_BLOCK "sel:lt ";
static const char SE_E3_TEBD[] = ANY_DESCRIPTOR ONE_BLOCK
    "sel:ilt tebd_dim:i tebd_input_mode:t smooth:b concat_output_tebd:b use_econf_tebd:b "
    "use_tebd_bias:b ";
static const char SE_ATTEN[] = ANY_DESCRIPTOR ONE_BLOCK ATTENTION
    "stripped_type_embedding:0b smooth_type_embedding|smooth_type_embdding:b tebd_input_mode:t ";
static const char SE_ATTEN_V2[] = ANY_DESCRIPTOR ONE_BLOCK ATTENTION;
static const char DPA2[] = ANY_DESCRIPTOR
    "repinit:m repformer:m concat_output_tebd:b smooth:b "
    "add_tebd_to_repinit_out|repformer_add_type_ebd_to_seq:b use_econf_tebd:b use_tebd_bias:b ";
static const char DPA3[] =
    ANY_DESCRIPTOR "repflow:m concat_output_tebd:b add_chg_spin_ebd:b default_chg_spin:0l "
                   "activation_function:t use_econf_tebd:b use_tebd_bias:b use_loc_mapping:b ";
static const char REPINIT[] =
    "rcut:n rcut_smth:n nsel:it neuron:l axis_neuron:i tebd_dim:i tebd_input_mode:t "
    "set_davg_zero:b activation_function:t type_one_side:b resnet_dt:b use_three_body:b "
    "three_body_neuron:l three_body_rcut:n three_body_rcut_smth:n three_body_sel:it ";
static const char REPFORMER[] =
    "rcut:n rcut_smth:n nsel:it nlayers:i g1_dim:i g2_dim:i axis_neuron:i direct_dist:b "
    "update_g1_has_conv:b update_g1_has_drrd:b update_g1_has_grrg:b update_g1_has_attn:b "
    "update_g2_has_g1g1:b update_g2_has_attn:b use_sqrt_nnei:b g1_out_conv:b g1_out_mlp:b "
    "update_h2:b attn1_hidden:i attn1_nhead:i attn2_hidden:i attn2_nhead:i attn2_has_gate:b "
    "activation_function:t update_style:t update_residual:n update_residual_init:t "
    "set_davg_zero:b trainable_ln:b ln_eps:0n ";
static const char REPFLOW[] =
    "n_dim:i e_dim:i a_dim:i nlayers:i e_rcut:n e_rcut_smth:n e_sel:it a_rcut:n a_rcut_smth:n "
    "a_sel:it a_compress_rate:i a_compress_e_rate:i a_compress_use_split:b "
    "n_multi_edge_message:i axis_neuron:i fix_stat_std:n skip_stat:b update_angle:b "
    "update_style:t update_residual:n update_residual_init:t optim_update:b "
    "smooth_edge_update:b edge_init_use_dist|edge_use_dist:b use_exp_switch|use_env_envelope:b "
    "use_dynamic_sel:b sel_reduce_factor:n sequential_update:b ";
static const char TASK[] = "training_data:m validation_data:0m stat_file:t stat_file_mode:t ";
static const char TRAINING[] =
    "mixed_precision:m numb_steps|stop_batch|num_step|num_steps|numb_step:i "
    "numb_epoch|num_epochs|num_epoch|numb_epochs:n seed:0i disp_file:t disp_freq:i save_freq:i "
    "save_dir:0t save_ckpt:t max_ckpt_keep:i ckpt_keep_ratio:0n enable_ema:b ema_decay:n "
    "ema_ckpt_keep:0i change_bias_after_training:b disp_training:b time_training:b disp_avg:b "
    "profiling:b profiling_file:t enable_profiler:b tensorboard:b tensorboard_log_dir:t "
    "tensorboard_freq:i gradient_max_norm:n acc_freq:i zero_stage:i neighbor_graph_method:t "
    "enable_compile:b enable_tf32:b ";
static const char MULTI_TASK[] = "model_prob:m num_epoch_dict:m data_dict:m ";
static const char TRAINING_DATA[] =
    "systems:tw rglob_patterns:0l batch_size:ilt auto_prob|auto_prob_style:t "
    "sys_probs|sys_weights:0l min_pair_dist:n ";
static const char VALIDATION_DATA[] =
    "systems:tw rglob_patterns:0l batch_size:ilt auto_prob|auto_prob_style:t "
    "sys_probs|sys_weights:0l numb_btch|numb_batch:i ";
// What DeePMD-kit still converts from its releases 1 to 3.1.
static const char OLD_TRAINING[] =
    "numb_test warmup_steps warmup_ratio warmup_start_factor opt_type kf_blocksize kf_start_pref_e "
    "kf_limit_pref_e kf_start_pref_f kf_limit_pref_f weight_decay momentum muon_momentum "
    "adam_beta1 "
    "adam_beta2 lr_adjust lr_adjust_coeff muon_2d_only min_2d_dim ";
static const char OLD_DATA[] =
    "systems:tw batch_size:ilt auto_prob|auto_prob_style:t sys_weights:0l ";

typedef struct {
    Arena *arena;
    Error *error;
} Checker;

#define TABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

// Whether the key is among the word's names.
static bool word_names(const char *word, const char *key) {
    for (size_t length = strlen(key);; word++) {
        size_t name = strcspn(word, "|: ");
        if (name == length && strncmp(word, key, length) == 0)
            return true;
        word += name;
        if (*word != '|')
            return false;
    }
}

static const char *find_word(const char *const *tables, const char *key) {
    for (; *tables; tables++)
        for (const char *word = *tables; *word; word += strcspn(word, " ") + 1)
            if (word_names(word, key))
                return word;
    return NULL;
}

// As in Python, a bool is an integer, and that a number.
static const char *kinds_of(const Node *value) {
    switch (value->kind) {
    case NODE_BOOL: return "bin";
    case NODE_NUMBER: return value->count & WRITTEN_AS_INTEGER ? "in" : "n";
    case NODE_TEXT: return "t";
    case NODE_LIST: return "lw";
    case NODE_MAP: return "m";
    default: return "0";
    }
}

static bool make_text(const Checker *checker, Node **value) {
    const char *spelling = node_spelling(*value);
    if (spelling)
        *value = node_text(checker->arena, spelling, strlen(spelling), checker->error);
    return *value != NULL;
}

static bool make_texts(const Checker *checker, Node *list) {
    for (int i = 0; node_is(list, NODE_LIST) && i < list->count; i++)
        if (!make_text(checker, &list->entries[i].value))
            return false;
    return true;
}

static bool check_value(const Checker *checker, Entry *entry, const char *word) {
    static const char LETTERS[] = "bintlwm0";
    static const char *const NAMES[] = {"true or false", "a whole number without a dot or exponent",
                                        "a number",      "a text",
                                        "a list",        "a list",
                                        "a section",     "null"};
    char kinds[sizeof LETTERS + 1] = "", expected[200] = "", *end = expected;
    word += strcspn(word, ": ");
    memcpy(kinds, word, MIN(strcspn(word, " "), sizeof kinds - 1));
    if (!*kinds || strpbrk(kinds, kinds_of(entry->value)))
        return !strchr(kinds, 'w') || make_texts(checker, entry->value);
    if (strchr(kinds, 't') && node_spelling(entry->value))
        return make_text(checker, &entry->value);
    for (int i = 0; i < COUNT_OF(NAMES); i++)
        if (strchr(kinds, LETTERS[i]))
            end = stpcpy(stpcpy(end, end == expected ? "" : ", or "), NAMES[i]);
    return FAIL(checker->error, "%s: expected %s", entry->key, expected);
}

static bool check_entry(const Checker *checker, const Node *section, Entry *entry,
                        const char *const *tables) {
    if (training_key_is_comment(entry->key) || strcmp(entry->key, "$schema") == 0)
        return true;
    const char *word = find_word(tables, entry->key);
    if (!word)
        return FAIL(checker->error, "%s: DeePMD-kit 3.2 takes no such key here", entry->key);
    for (const Entry *other = section->entries; other < entry; other++)
        if (word_names(word, other->key))
            return FAIL(checker->error, "%s: this is another name for %s; give only one",
                        entry->key, other->key);
    return check_value(checker, entry, word);
}

// A section that is absent passes. `name` may be NULL.
static bool check_section(const Checker *checker, Node *section, const char *name,
                          const char *const *tables) {
    for (int i = 0; node_is(section, NODE_MAP) && i < section->count; i++)
        if (!check_entry(checker, section, &section->entries[i], tables))
            return name && FAIL_IN(checker->error, "%s", name);
    return true;
}

static bool check_child(const Checker *checker, const Node *parent, const char *key,
                        const char *table) {
    return check_section(checker, node_get(parent, key), key, TABLES(table));
}

static bool check_data(const Checker *checker, const Node *task) {
    return check_child(checker, task, "training_data", TRAINING_DATA) &&
           check_child(checker, task, "validation_data", VALIDATION_DATA);
}

static bool check_loss(const Node *loss, Error *error) {
    const Node *kind = node_get(loss, "type");
    return !node_is(kind, NODE_TEXT) || node_says(kind, "ener") || node_says(kind, "ener_hess") ||
           FAIL_AS(error, ERROR_NOT_IMPLEMENTED, "loss.type: '%s' is not implemented", kind->text);
}

static bool check_single_task(const Checker *checker, Node *root) {
    Node *training = node_get(root, "training");
    const bool is_old = node_get(training, "systems");
    if (is_old && node_get(training, "training_data"))
        return FAIL(checker->error, "training: give systems or training_data, not both");
    return check_section(checker, root, NULL, TABLES(ROOT, "loss:m ")) &&
           check_section(checker, training, "training",
                         TABLES(TRAINING, OLD_TRAINING, TASK, is_old ? OLD_DATA : "")) &&
           check_data(checker, training) && check_loss(node_get(root, "loss"), checker->error);
}

bool training_keys_check(Node *root, Arena *arena, Error *error) {
    const Checker checker = {.arena = arena, .error = error};
    Node *model = node_get(root, "model"), *training = node_get(root, "training");
    if (!node_get(model, "model_dict"))
        return check_single_task(&checker, root);
    bool ok =
        check_section(&checker, root, NULL, TABLES(ROOT, "loss_dict:m ")) &&
        check_section(&checker, model, "model", TABLES(MODEL, "model_dict:m shared_dict:m ")) &&
        check_section(&checker, training, "training", TABLES(TRAINING, OLD_TRAINING, MULTI_TASK));
    const Node *tasks = node_get(training, "data_dict");
    for (int i = 0; ok && tasks && i < tasks->count; i++) {
        const Entry *task = &tasks->entries[i];
        ok = training_key_is_comment(task->key) ||
             (check_section(&checker, task->value, NULL, TABLES(TASK)) &&
              check_data(&checker, task->value) &&
              check_loss(node_get(node_get(root, "loss_dict"), task->key), error)) ||
             FAIL_IN(error, "branch %s", task->key);
    }
    return ok;
}

bool training_keys_check_model(Node *model, Arena *arena, Error *error) {
    const Node *kind = node_get(model, "type");
    if (kind && !node_says(kind, "standard"))
        return FAIL_AS(error, ERROR_NOT_IMPLEMENTED,
                       "type: only standard energy models are implemented");
    return check_section(&(Checker){.arena = arena, .error = error}, model, "model", TABLES(MODEL));
}

// This is the schema of the input, not a list of what we implement. A kind that it lacks passes
// unchecked, and is refused later unless models/descriptors/registry.h has it.
static bool check_descriptor(const Checker *checker, Node *descriptor) {
    static const struct {
        const char *kinds, *table;
    } KINDS[] = {{"se_e2_a|se_a ", SE_E2_A},
                 {"se_e2_r|se_r ", SE_E2_R},
                 {"se_e3|se_at|se_a_3be|se_t ", SE_E3},
                 {"se_e3_tebd ", SE_E3_TEBD},
                 {"se_atten|dpa1 ", SE_ATTEN},
                 {"se_atten_v2 ", SE_ATTEN_V2},
                 {"dpa2 ", DPA2},
                 {"dpa3 ", DPA3},
                 {"hybrid ", "type:t list:l "}};
    const Node *kind = node_get(descriptor, "type");
    if (!node_is(kind, NODE_TEXT))
        return FAIL(checker->error, "descriptor: expected a section with a type%s",
                    node_get(descriptor, "$ref") ? "; DeePMD-kit 3.2 does not follow $ref" : "");
    for (int i = 0; i < COUNT_OF(KINDS); i++)
        if (word_names(KINDS[i].kinds, kind->text))
            return check_section(checker, descriptor, "descriptor", TABLES(KINDS[i].table)) &&
                   check_child(checker, descriptor, "repinit", REPINIT) &&
                   check_child(checker, descriptor, "repformer", REPFORMER) &&
                   check_child(checker, descriptor, "repflow", REPFLOW);
    return true;
}

bool training_keys_check_network(Node *model, Arena *arena, Error *error) {
    const Checker checker = {.arena = arena, .error = error};
    Node *descriptor = node_get(model, "descriptor");
    const Node *fitting = node_get(model, "fitting_net"), *kind = node_get(fitting, "type");
    if (fitting && fitting->kind != NODE_MAP)
        return FAIL(error, "fitting_net: expected a section");
    if (kind && !node_says(kind, "ener"))
        return FAIL_AS(error, ERROR_NOT_IMPLEMENTED,
                       "fitting_net.type: only standard energy models are implemented");
    bool ok = make_texts(&checker, node_get(model, "type_map")) &&
              check_child(&checker, model, "fitting_net", FITTING) &&
              check_descriptor(&checker, descriptor);
    const Node *parts = node_get(descriptor, "list");
    for (int i = 0; ok && node_is(parts, NODE_LIST) && i < parts->count; i++)
        ok = parts->entries[i].value->kind == NODE_TEXT
                 ? FAIL(error, "hybrid: DeePMD-kit 3.2 cannot share only a part of it")
                 : check_descriptor(&checker, parts->entries[i].value);
    return ok;
}
