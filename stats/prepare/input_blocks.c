#include "stats/prepare/input_blocks.h"

#include "base/text.h"
#include "base/util.h"
#include "models/descriptors/registry.h"
#include "models/load/type_pairs.h"

#include <math.h>
#include <sha1.h>
#include <stdlib.h>
#include <string.h>

static bool read_length(const Node *section, const char *key, double fallback, double *value,
                        Error *error) {
    const Node *node = node_get(section, key);
    *value = node_is(node, NODE_NUMBER) ? node->number : node ? NAN : fallback;
    return (*value >= 0 && *value <= 100) ||
           FAIL(error, "%s: expected a length from 0 to 100", key);
}

static bool read_slots(InputBlock *block, int fallback, int types, Arena *arena, Error *error) {
    const Node *node = node_get(block->section, block->slots_key);
    bool is_list = node_is(node, NODE_LIST), valid = true;
    block->slot_count = is_list ? node->count : block->by_type ? types : 1;
    block->slots = ARENA_ZEROED(arena, int, block->slot_count, error);
    if (!block->slots)
        return false;
    if (!node && fallback == SEL_REQUIRED)
        return FAIL(error, "%s: this key is missing", block->slots_key);
    if (node ? node->kind == NODE_TEXT : fallback == SEL_AUTO) {
        block->ratio = DEFAULT_SLOT_RATIO;
        valid = !node || node_says(node, "auto") ||
                (strncmp(node->text, "auto:", 5) == 0 &&
                 text_to_number(node->text + 5, &block->ratio) && block->ratio > 0 &&
                 block->ratio < 100);
    }
    for (int i = 0; !block->ratio && valid && i < block->slot_count; i++) {
        const Node *item = is_list ? node->entries[i].value : node;
        valid = (!node || node_is_integer(item, 0, MAX_SLOTS)) && i < MAX_TYPES &&
                (!block->by_type || (is_list && node->count == types));
        block->within.slots += block->slots[i] = !valid ? 0 : node ? (int)item->number : fallback;
    }
    block->within.type_slots = block->by_type && !block->ratio ? block->slots : NULL;
    return (valid && (block->ratio || block->within.slots > 0)) ||
           FAIL(error, "%s: expected \"auto\", \"auto:RATIO\" or %s", block->slots_key,
                block->by_type ? "a number for each type" : "a number");
}

static bool mark_pairs(const Node *section, const char *key, int types, bool *table, Error *error) {
    return type_pairs_mark(node_get(section, key), types, table) ||
           FAIL(error, "%s: expected pairs of type numbers below %d", key, types);
}

static bool needs_sums(const InputBlock *block) {
    const Node *std = node_get(block->section, "fix_stat_std");
    if (block->role == ROLE_EDGES)
        return node_is(std, NODE_NUMBER) && std->number == 0 &&
               !node_is_true(node_get(block->section, "skip_stat"));
    return block->role == ROLE_THREE_BODY ? node_is_true(node_get(block->section, "use_three_body"))
                                          : block->role != ROLE_ANGLES;
}

static bool read_descriptor(const Node *model, Node *descriptor, int types, Arena *arena,
                            InputBlock *blocks, int *count, Error *error) {
    const Node *type = node_get(descriptor, "type");
    const char *name = node_is(type, NODE_TEXT) ? type->text : "";
    bool *excluded = ARENA_ZEROED(arena, bool, (size_t)types *types, error);
    double protection = 0;
    // Beside a table of pairs, the model's exclusions do not reach the network's statistics.
    const Node *outer = node_get(model, "use_srtab") ? NULL : model;
    if (!excluded || !mark_pairs(outer, "pair_exclude_types", types, excluded, error) ||
        !mark_pairs(descriptor, "exclude_types", types, excluded, error) ||
        !read_length(descriptor, "env_protection", 0, &protection, error))
        return false;
    const DescriptorKind *kind = descriptor_kind(name);
    if (!kind)
        return FAIL_AS(error, ERROR_NOT_IMPLEMENTED, "descriptor.type: '%s' is not implemented",
                       name);
    for (const DescriptorBlock *layout = kind->blocks; layout < kind->blocks + kind->block_count;
         layout++) {
        const BlockDefaults *defaults = &layout->in_training_input;
        if (*count == MAX_CUTOFFS)
            return FAIL(error, "the descriptor has more than %d blocks", MAX_CUTOFFS);
        InputBlock *block = &blocks[(*count)++];
        *block = (InputBlock){.role = layout->role,
                              .section = layout->section ? node_get(descriptor, layout->section)
                                                         : descriptor,
                              .slots_key = layout->sel_key,
                              .within = {.with_sums = layout->role != ROLE_ANGLES,
                                         .protection = protection,
                                         .excluded = excluded},
                              .by_type = layout->by_type,
                              .radial = layout->radial};
        Cutoff *within = &block->within;
        if (!read_length(block->section, layout->rcut_key, defaults->rcut, &within->cutoff,
                         error) ||
            !read_length(block->section, layout->rcut_smth_key, defaults->rcut_smth,
                         &within->smooth_from, error) ||
            !read_slots(block, defaults->sel, types, arena, error))
            return false;
        block->needs_sums = needs_sums(block);
        within->with_sums &= block->needs_sums || block->role != ROLE_THREE_BODY;
        if (within->smooth_from >= within->cutoff &&
            (within->with_sums || block->role == ROLE_ANGLES))
            return FAIL(error, "%s: expected less than %s", layout->rcut_smth_key,
                        layout->rcut_key);
    }
    return true;
}

bool input_blocks_read(const Node *model, int types, Arena *arena, InputBlock *blocks, int *count,
                       Error *error) {
    Node *descriptor = node_get(model, "descriptor");
    const Node *parts = node_get(descriptor, "list");
    *count = 0;
    if (!node_says(node_get(descriptor, "type"), "hybrid") || !node_is(parts, NODE_LIST) ||
        parts->count == 0)
        return read_descriptor(model, descriptor, types, arena, blocks, count, error);
    for (int i = 0; i < parts->count; i++)
        if (!read_descriptor(model, parts->entries[i].value, types, arena, blocks, count, error))
            return false;
    return true;
}

// 0 until "auto" is resolved.
static int total_slots(const InputBlock *block) {
    int total = 0;
    for (int i = 0; i < block->slot_count; i++)
        total += block->slots[i];
    return total;
}

// Whether the outer block reaches as far, and has as many slots; if `strictly`, more of both.
static bool encloses(const InputBlock *outer, const InputBlock *inner, bool strictly) {
    const double further = outer->within.cutoff - inner->within.cutoff;
    return (strictly ? further > 0 : further >= 0) &&
           (!total_slots(outer) || total_slots(outer) >= total_slots(inner) + strictly);
}

static bool refuse_order(const InputBlock *a, const InputBlock *b, const char *rule, Error *error) {
    char slots[80] = "";
    if (total_slots(a) && total_slots(b))
        snprintf(slots, sizeof slots, ", with %d and %d slots", total_slots(a), total_slots(b));
    return FAIL(error, "DeePMD-kit needs %s; the cutoffs are %g and %g%s", rule, a->within.cutoff,
                b->within.cutoff, slots);
}

static bool check_order(const InputBlock *block, Error *error) {
    if (block->role == ROLE_EDGES && !encloses(block, block + 1, false))
        return refuse_order(block, block + 1, "e_rcut and e_sel to be at least a_rcut and a_sel",
                            error);
    if (block->role == ROLE_REPINIT && !encloses(block, block + 2, true))
        return refuse_order(block, block + 2, "a larger rcut and nsel in repinit than in repformer",
                            error);
    for (int side = -1; block->role == ROLE_THREE_BODY && block->needs_sums && side <= 1; side += 2)
        if (!encloses(block, block + side, false) && !encloses(block + side, block, false))
            return refuse_order(block, block + side,
                                "three_body_sel and nsel to be in the order of their cutoffs",
                                error);
    return true;
}

bool input_blocks_check(const InputBlock *blocks, int count, Error *error) {
    for (const InputBlock *block = blocks; block < blocks + count; block++)
        if (!check_order(block, error))
            return false;
    return true;
}

static bool collide(const InputBlock *a, const InputBlock *b, int types) {
    const Cutoff *first = &a->within, *second = &b->within;
    const bool alike = first->cutoff == second->cutoff &&
                       first->smooth_from == second->smooth_from &&
                       first->protection == second->protection &&
                       memcmp(first->excluded, second->excluded, (size_t)types * types) == 0;
    char names[2][41];
    Error ignored; // writing the file needs the names too
    return a->needs_sums && b->needs_sums && !alike &&
           input_block_name(a, types, false, names[0], &ignored) &&
           input_block_name(b, types, false, names[1], &ignored) && strcmp(names[0], names[1]) == 0;
}

bool input_blocks_collide(const InputBlock *blocks, int count, int types) {
    for (const InputBlock *block = blocks; block < blocks + count; block++)
        for (const InputBlock *other = blocks; other < block; other++)
            if (collide(other, block, types))
                return true;
    return false;
}

bool input_block_store(const InputBlock *block, Arena *arena, Error *error) {
    Node *value = block->by_type ? node_new(arena, NODE_LIST, error)
                                 : node_integer(arena, block->slots[0], error);
    for (int i = 0; value && block->by_type && i < block->slot_count; i++)
        if (!node_add(arena, value, NULL, node_integer(arena, block->slots[i], error), error))
            return false;
    return node_set(arena, block->section, block->slots_key, value, error);
}

// As Python prints round(value, 2).
static void write_rounded(FILE *out, double value, bool whole) {
    char text[32];
    int length = snprintf(text, sizeof text, "%.2f", value);
    fprintf(out, "%.*s", whole ? length - 3 : length - (text[length - 1] == '0'), text);
}

bool input_block_name(const InputBlock *block, int types, bool whole, char name[41], Error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return FAIL_NO_MEMORY(error);
    fprintf(out, "{\"type\": \"%s\", \"ntypes\": %d, \"rcut\": ", block->radial ? "se_r" : "se_a",
            types);
    write_rounded(out, block->within.cutoff, false);
    fputs(", \"rcut_smth\": ", out);
    write_rounded(out, block->within.smooth_from, whole);
    fprintf(out, ", \"nsel\": %d, \"sel\": [", total_slots(block));
    for (int i = 0; i < block->slot_count; i++)
        fprintf(out, "%s%d", i ? ", " : "", block->slots[i]);
    fprintf(out, "], \"mixed_types\": %s}", block->by_type ? "false" : "true");
    bool ok = fclose(out) == 0 || FAIL_NO_MEMORY(error);
    if (ok)
        SHA1Data((const uint8_t *)text, length, name);
    free(text);
    return ok;
}
