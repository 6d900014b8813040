#include "pack/repeats/profile_tree.h"

#include "base/util.h"
#include "pack/repeats/frame_match.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

enum { LEAF_FRAMES = 16, SKETCH_BYTES = 64, STEPS_PER_SLACK = 32 };

// The tree is built from all members. They are then looked up in their order, and a member can be
// found only once it is listed.
typedef enum { LISTED_NONE, LISTED_ONE_CLASS, LISTED_SEVERAL } Listed;

typedef struct {
    double low, high; // of its members, in the number of the fork
    uint32_t child;
    uint32_t frame; // one of the class, with LISTED_ONE_CLASS
    uint8_t listed;
    bool is_leaf;
} Branch;

typedef struct {
    Branch sides[2];
    double cut;
    uint32_t number; // of the profile
    uint32_t parent;
    int parent_side;
} Fork;

// A sketch is some numbers of a profile, in steps that wrap round. It spares reading the profile.
typedef struct {
    uint8_t sketches[LEAF_FRAMES][SKETCH_BYTES];
    uint32_t members[LEAF_FRAMES], frames[LEAF_FRAMES];
    bool listed[LEAF_FRAMES];
    int count;
} Leaf;

typedef struct {
    ValueFile *file;
    FrameClasses *classes;
    DiskArray *members;
    Arena *scratch;
    DiskArray profiles, forks, leaves, stack;
    uint32_t fork_count, leaf_count;
    size_t size; // of a profile
    double slack;
    double *other, *lows, *highs;

    // The member that is being added or looked up.
    uint32_t member, frame;
    double *profile;
    uint8_t sketch[SKETCH_BYTES];
    int64_t first; // of its class
} Tree;

static const Branch EMPTY_BRANCH = {.low = INFINITY, .high = -INFINITY, .is_leaf = true};

static uint32_t frame_of(DiskArray *members, int64_t member) {
    uint32_t frame = 0;
    disk_array_get(members, member, &frame);
    return frame;
}

static void take_member(Tree *tree, int64_t member) {
    size_t count = MIN(tree->size, SKETCH_BYTES);
    tree->member = (uint32_t)member;
    tree->frame = frame_of(tree->members, member);
    disk_array_get(&tree->profiles, member, tree->profile);
    for (size_t i = 0; i < count; i++) {
        double steps = tree->profile[i * tree->size / count] / tree->slack * STEPS_PER_SLACK;
        tree->sketch[i] = (uint8_t)(int64_t)floor(steps);
    }
}

// Members that tie go to a random side, so that equal profiles also give a shallow tree.
static int side_of(const Fork *fork, uint32_t index, uint32_t member, const double *profile) {
    if (profile[fork->number] != fork->cut)
        return profile[fork->number] > fork->cut;
    return (int)(XXH3_64bits_withSeed(&member, sizeof member, index) & 1);
}

// Returns whether the branch changed.
static bool widen(Branch *branch, double value) {
    bool outside = value < branch->low || value > branch->high;
    branch->low = MIN(branch->low, value);
    branch->high = MAX(branch->high, value);
    return outside;
}

static void add_to_leaf(Leaf *leaf, uint32_t member, uint32_t frame, const uint8_t *sketch) {
    memcpy(leaf->sketches[leaf->count], sketch, SKETCH_BYTES);
    leaf->members[leaf->count] = member;
    leaf->frames[leaf->count++] = frame;
}

static void choose_cut(Tree *tree, const Leaf *leaf, Fork *fork) {
    double *lows = tree->lows, *highs = tree->highs, *other = tree->other;
    memcpy(lows, tree->profile, tree->size * sizeof *lows);
    memcpy(highs, tree->profile, tree->size * sizeof *highs);
    for (int i = 0; i < leaf->count; i++) {
        disk_array_get(&tree->profiles, leaf->members[i], other);
        for (size_t at = 0; at < tree->size; at++) {
            lows[at] = MIN(lows[at], other[at]);
            highs[at] = MAX(highs[at], other[at]);
        }
    }
    for (uint32_t at = 1; at < tree->size; at++)
        if (highs[at] - lows[at] > highs[fork->number] - lows[fork->number])
            fork->number = at;
    fork->cut = (lows[fork->number] + highs[fork->number]) / 2;
}

// Puts a fork with two leaves in the place of the branch's leaf.
static void split_leaf(Tree *tree, const Leaf *leaf, Branch *branch, uint32_t parent, int side) {
    Fork fork = {.sides = {EMPTY_BRANCH, EMPTY_BRANCH}, .parent = parent, .parent_side = side};
    Leaf halves[2] = {0};
    fork.sides[0].child = branch->child;
    fork.sides[1].child = tree->leaf_count++;
    branch->child = tree->fork_count++;
    branch->is_leaf = false;
    choose_cut(tree, leaf, &fork);
    for (int i = 0; i < leaf->count; i++) {
        disk_array_get(&tree->profiles, leaf->members[i], tree->other);
        int half = side_of(&fork, branch->child, leaf->members[i], tree->other);
        widen(&fork.sides[half], tree->other[fork.number]);
        add_to_leaf(&halves[half], leaf->members[i], leaf->frames[i], leaf->sketches[i]);
    }
    for (int half = 0; half < 2; half++)
        disk_array_set(&tree->leaves, fork.sides[half].child, &halves[half]);
    disk_array_set(&tree->forks, branch->child, &fork);
}

static void add_member(Tree *tree) {
    Fork fork;
    Leaf leaf;
    for (uint32_t index = 0; !tree->forks.failed;) {
        disk_array_get(&tree->forks, index, &fork);
        int side = side_of(&fork, index, tree->member, tree->profile);
        Branch *branch = &fork.sides[side];
        bool changed = widen(branch, tree->profile[fork.number]);
        if (branch->is_leaf) {
            disk_array_get(&tree->leaves, branch->child, &leaf);
            changed |= leaf.count == LEAF_FRAMES;
            if (leaf.count == LEAF_FRAMES)
                split_leaf(tree, &leaf, branch, index, side);
        }
        if (changed)
            disk_array_set(&tree->forks, index, &fork);
        index = branch->child;
        if (branch->is_leaf) {
            add_to_leaf(&leaf, tree->member, tree->frame, tree->sketch);
            disk_array_set(&tree->leaves, index, &leaf);
            return;
        }
    }
}

static bool is_own_class(Tree *tree, int64_t frame) {
    return frame_classes_first(tree->classes, frame) == tree->first;
}

// Whether nothing that the branch lists is of another class.
static bool is_known(Tree *tree, const Branch *branch) {
    return branch->listed == LISTED_NONE ||
           (branch->listed == LISTED_ONE_CLASS && is_own_class(tree, branch->frame));
}

static void list_member(Tree *tree) {
    Fork fork;
    Branch *branch = NULL;
    for (uint32_t index = 0; !tree->forks.failed; index = branch->child) {
        disk_array_get(&tree->forks, index, &fork);
        branch = &fork.sides[side_of(&fork, index, tree->member, tree->profile)];
        Listed listed = is_known(tree, branch) ? LISTED_ONE_CLASS : LISTED_SEVERAL;
        if (branch->listed != listed) {
            branch->listed = listed;
            branch->frame = tree->frame;
            disk_array_set(&tree->forks, index, &fork);
        }
        if (!branch->is_leaf)
            continue;
        Leaf leaf;
        disk_array_get(&tree->leaves, branch->child, &leaf);
        for (int i = 0; i < leaf.count; i++)
            leaf.listed[i] |= leaf.members[i] == tree->member;
        disk_array_set(&tree->leaves, branch->child, &leaf);
        return;
    }
}

// Notes that classes have merged since the branch's members were listed.
static void mark_own_class(Tree *tree, uint32_t index, int side) {
    Fork fork;
    disk_array_get(&tree->forks, index, &fork);
    fork.sides[side].listed = LISTED_ONE_CLASS;
    fork.sides[side].frame = tree->frame;
    disk_array_set(&tree->forks, index, &fork);
}

static bool sketches_are_near(const uint8_t *a, const uint8_t *b) {
    enum { REACH = STEPS_PER_SLACK + 1 };
    uint8_t most = 0;
    for (int i = 0; i < SKETCH_BYTES; i++) {
        uint8_t shifted = a[i] - b[i] + REACH;
        most = MAX(most, shifted);
    }
    return most <= 2 * REACH;
}

static bool profile_is_near(Tree *tree, uint32_t member) {
    disk_array_get(&tree->profiles, member, tree->other);
    for (size_t at = 0; at < tree->size; at++)
        if (fabs(tree->profile[at] - tree->other[at]) > tree->slack)
            return false;
    return true;
}

static bool is_dropped(const Tree *tree) {
    return tree->file->with_labels && tree->first != tree->frame;
}

static bool search_leaf(Tree *tree, uint32_t index, int side, const Branch *branch, Error *error) {
    Leaf leaf;
    disk_array_get(&tree->leaves, branch->child, &leaf);
    bool all_own = true;
    for (int i = 0; i < leaf.count && !is_dropped(tree); i++) {
        bool match = false;
        if (!leaf.listed[i])
            continue;
        if (sketches_are_near(tree->sketch, leaf.sketches[i]) &&
            !is_own_class(tree, leaf.frames[i]) && profile_is_near(tree, leaf.members[i]) &&
            !frames_match(tree->file, tree->frame, leaf.frames[i], tree->scratch, &match, error))
            return false;
        if (match) {
            frame_classes_join(tree->classes, tree->frame, leaf.frames[i]);
            tree->first = frame_classes_first(tree->classes, tree->frame);
        }
        all_own = all_own && is_own_class(tree, leaf.frames[i]);
    }
    if (all_own && !is_dropped(tree))
        mark_own_class(tree, index, side);
    return true;
}

// The nearer side goes first: after one match, most members are known to be of the same class.
static bool search(Tree *tree, Error *error) {
    int64_t depth = 0;
    disk_array_set(&tree->stack, depth++, &(uint32_t){0});
    while (depth && !is_dropped(tree)) {
        uint32_t index = 0;
        Fork fork;
        disk_array_get(&tree->stack, --depth, &index);
        disk_array_get(&tree->forks, index, &fork);
        if (!disk_array_check(&tree->stack, error))
            return false;
        double value = tree->profile[fork.number];
        int known = 0;
        for (int turn = 0; turn < 2; turn++) {
            int side = turn ^ (value < fork.cut);
            const Branch *branch = &fork.sides[side];
            if (is_known(tree, branch))
                known++;
            else if (value < branch->low - tree->slack || value > branch->high + tree->slack)
                continue;
            else if (!branch->is_leaf)
                disk_array_set(&tree->stack, depth++, &branch->child);
            else if (!search_leaf(tree, index, side, branch, error))
                return false;
        }
        if (known == 2 && index)
            mark_own_class(tree, fork.parent, fork.parent_side);
    }
    return true;
}

static DiskArray new_array(size_t size, int64_t count, Budget *budget) {
    // The number of pages is fixed at once, so a small tree asks for few.
    return disk_array_new(size, MIN(2 * size * count + 16 * KIB, disk_array_share(budget)), budget);
}

static bool write_profiles(Tree *tree, int64_t count, Arena *arena, Error *error) {
    for (int64_t member = 0; member < count; member++) {
        FrameValues frame;
        arena_reset(tree->scratch, MIB);
        if (!value_file_read(tree->file, frame_of(tree->members, member), tree->scratch, &frame,
                             error))
            return false;
        if (!member) {
            tree->size = frame_profile_size(&frame);
            tree->profiles = new_array(tree->size * sizeof(double), count, arena->budget);
            tree->profile = ARENA_ARRAY(arena, double, 4 * tree->size, error);
        }
        if (!tree->profile)
            return false;
        if (frame_profile_size(&frame) != tree->size)
            return FAIL(error, "frames of different sizes have the same hash");
        double slack = frame_profile(tree->file, &frame, tree->profile);
        tree->slack = MAX(tree->slack, slack);
        disk_array_set(&tree->profiles, member, tree->profile);
    }
    tree->other = tree->profile + tree->size;
    tree->lows = tree->other + tree->size;
    tree->highs = tree->lows + tree->size;
    return true;
}

// A step that visits all members, and spreads them evenly: a scan in its own order would give a
// tree as deep as it is long.
static int64_t scattering_step(int64_t count) {
    for (int64_t step = (int64_t)(0.618034 * (double)count);; step++) {
        int64_t a = count, b = step;
        for (int64_t rest; b; a = b, b = rest)
            rest = a % b;
        if (a == 1)
            return step;
    }
}

static bool check_arrays(const Tree *tree, Error *error) {
    return disk_array_check(&tree->profiles, error) && disk_array_check(&tree->forks, error) &&
           disk_array_check(&tree->leaves, error);
}

static bool build_and_search(Tree *tree, int64_t count, Error *error) {
    Fork root = {.sides = {EMPTY_BRANCH, EMPTY_BRANCH}, .cut = INFINITY};
    disk_array_set(&tree->forks, 0, &root);
    tree->fork_count = tree->leaf_count = 1;
    for (int64_t i = 0, member = 0, step = scattering_step(count); i < count; i++) {
        take_member(tree, member);
        add_member(tree);
        if (!check_arrays(tree, error))
            return false;
        member = (member + step) % count;
    }
    for (int64_t member = 0; member < count; member++) {
        take_member(tree, member);
        tree->first = tree->frame;
        if (!search(tree, error))
            return false;
        if (!is_dropped(tree))
            list_member(tree);
        if (!check_arrays(tree, error))
            return false;
    }
    return true;
}

bool profile_tree_join(ValueFile *file, DiskArray *members, int64_t count, FrameClasses *classes,
                       Arena *scratch, Error *error) {
    Budget *budget = scratch->budget;
    Arena arena = {.budget = budget};
    Tree tree = {.file = file,
                 .classes = classes,
                 .members = members,
                 .scratch = scratch,
                 .forks = new_array(sizeof(Fork), count, budget),
                 .leaves = new_array(sizeof(Leaf), count, budget),
                 .stack = new_array(sizeof(uint32_t), count, budget)};
    bool ok = write_profiles(&tree, count, &arena, error) && build_and_search(&tree, count, error);
    disk_array_free(&tree.profiles);
    disk_array_free(&tree.forks);
    disk_array_free(&tree.leaves);
    disk_array_free(&tree.stack);
    arena_free(&arena);
    return ok;
}
