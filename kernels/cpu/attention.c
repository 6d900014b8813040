// Attention, one segment at a time: a product gives the logits of some queries, a softmax turns
// them into weights, and a second product sums the values.
#include "kernels/cpu/kernels.h"

enum {
    QUERY_STEP = 24,     // queries at once: whole tiles of a product, and whole groups
    KEY_HEADER_ROWS = 6, // the rows of Keys that come before `keys`
    GROUP = 4,           // the lanes of a Quad
};

// One segment's keys by column, so that vectors run over the keys. Each row is padded with zeros.
typedef struct {
    int first, count, stride;
    float *switches, *key_scales, *value_scales, *directions[3], *keys;
} Keys;

// An absent matrix becomes a row of ones.
static void transpose(Matrix from, const Keys *keys, float *data) {
    const Matrix to = {
        .data = data, .rows = from.columns, .columns = keys->count, .stride = keys->stride};
    for (int i = 0; !from.data && i < to.stride; i += LANES)
        store(data + i, splat(1));
    for (int row = 0; from.data && row < to.rows; row++)
        store(matrix_row(to, row) + to.stride - LANES, splat(0));
    if (from.data)
        cpu_transpose(matrix_rows(from, keys->first, keys->count), to);
}

// What the heads of a query share, for each vector of keys.
typedef struct {
    LooseVector w;                           // as in the formula of Attention
    LooseVector logit_factor, weight_factor; // before and after the softmax
} KeyFactors;

// Four rows of logits, whose long chains of steps overlap.
typedef struct {
    float *logits[GROUP];
    const KeyFactors *key_factors[GROUP];
} LogitGroup;

INLINE bool shares_slots(const Attention *op, const Keys *keys) {
    return op->occupancies.data && keys->count > op->slots;
}

// Turns dot products into logits, kept ATTENTION_SHIFT too high, and returns each row's largest.
INLINE Quad make_logits(const Attention *op, const Keys *keys, const LogitGroup *group,
                        bool smooth) {
    const int stride = keys->stride, count = keys->count;
    const Vector least =
        splat(smooth && (op->slots > count || shares_slots(op, keys)) ? 0 : MASKED_LOGIT);
    Vector most[GROUP] = {least, least, least, least};
    for (int i = 0; i < stride; i += LANES) {
        UNROLL
        for (int row = 0; row < GROUP; row++) {
            const KeyFactors *key_factors = group->key_factors[row] + i / LANES;
            const Vector w = key_factors->w;
            Vector logit = load(group->logits[row] + i) * key_factors->logit_factor;
            logit = smooth ? (logit + ATTENTION_SHIFT) * w : logit;
            logit = choose(smooth ? first_lanes(count - i) : w > 0, logit, splat(MASKED_LOGIT));
            store(group->logits[row] + i, logit);
            most[row] = at_least(logit, most[row]);
        }
    }
    return four_maxima(most);
}

INLINE Vector exp_of_negative(Vector x) {
    return plus_exp(0, 1, at_least(x, splat(-EXP_LIMIT)));
}

// The denominators of the softmax where the keys share the slots.
static Quad shared_totals(const Attention *op, const Keys *keys, LogitGroup group, Quad top) {
    Vector sums[GROUP] = {0};
    for (int row = 0; row < GROUP; row++) {
        const Vector empty = exp_of_negative(splat(-top[row]));
        for (int i = 0; i < keys->stride; i += LANES) {
            const Vector share = choose(first_lanes(keys->count - i),
                                        load(op->occupancies.data + keys->first + i), splat(1));
            const Vector logit = load(group.logits[row] + i);
            const Vector weight = exp_of_negative(logit - top[row]);
            const Vector fade = exp_of_negative(-at_least(-logit, splat(0)) / share);
            sums[row] += share * weight + (1 - share) * (weight - empty) * fade;
        }
    }
    return four_sums(sums);
}

// Turns dot products into the weights of the values, but for a factor that it returns for each row.
static Quad softmax_group(const Attention *op, const Keys *keys, LogitGroup group) {
    const int stride = keys->stride;
    const Quad top =
        op->smooth ? make_logits(op, keys, &group, true) : make_logits(op, keys, &group, false);
    const bool shares = shares_slots(op, keys);
    const Quad shared = shares ? shared_totals(op, keys, group, top) : (Quad){0};
    Vector sums[GROUP] = {0};
    for (int i = 0; i < stride; i += LANES) {
        UNROLL
        for (int row = 0; row < GROUP; row++) {
            Vector weight = exp_of_negative(load(group.logits[row] + i) - top[row]);
            sums[row] += weight;
            store(group.logits[row] + i, weight * group.key_factors[row][i / LANES].weight_factor);
        }
    }
    Quad total = shares ? shared : four_sums(sums);
    if (op->smooth && op->slots > keys->count) {
        const Vector missing = exp_of_negative(-(Vector){top[0], top[1], top[2], top[3]});
        total += (float)(op->slots - keys->count) *
                 (Quad){missing[0], missing[1], missing[2], missing[3]};
    }
    return op->out_scale / total;
}

static void find_key_factors(const Attention *op, Keys keys, int query, KeyFactors *key_factors) {
    const float query_switch = op->one_query ? 1 : *matrix_row(op->switches, query);
    const float scale = op->scale * scale_at(op->query_scales, query);
    const bool directed = op->directions.data != NULL, gated = op->gated;
    float direction[3] = {0};
    if (directed)
        memcpy(direction, matrix_row(op->directions, query), sizeof direction);
    for (int i = 0; i < keys.stride; i += LANES) {
        const Vector w = query_switch * load(keys.switches + i);
        const Vector g = directed ? direction[0] * load(keys.directions[0] + i) +
                                        direction[1] * load(keys.directions[1] + i) +
                                        direction[2] * load(keys.directions[2] + i)
                                  : splat(1);
        *key_factors++ = (KeyFactors){.w = w,
                                      .logit_factor = (gated ? scale * g : splat(scale)) *
                                                      load(keys.key_scales + i),
                                      .weight_factor = w * g * load(keys.value_scales + i)};
    }
}

// Memory for QUERY_STEP queries: `logits` and `sums` hold a row for each query and head.
typedef struct {
    float *keys, *logits, *sums, *row_factors;
    KeyFactors *key_factors;
    size_t sum_stride;
} Workspace;

static void softmax_rows(const Attention *op, const Keys *keys, int top, int count,
                         const Workspace *workspace) {
    const size_t stride = keys->stride, heads = op->heads, rows = count * heads;
    for (size_t query = 0; query < (size_t)count; query++)
        find_key_factors(op, *keys, top + (int)query,
                         workspace->key_factors + query * (stride / LANES));
    memset(workspace->logits + rows * stride, 0,
           (ROUND_UP(rows, GROUP) - rows) * stride * sizeof(float));
    for (size_t first = 0, query = 0; first < rows; first += GROUP) {
        LogitGroup group;
        for (size_t i = 0; i < GROUP; i++) {
            const size_t row = first + i;
            query += row < rows && row == (query + 1) * heads;
            group.logits[i] = workspace->logits + row * stride;
            group.key_factors[i] = workspace->key_factors + query * (stride / LANES);
        }
        Quad row_factors = softmax_group(op, keys, group);
        memcpy(workspace->row_factors + first, &row_factors, sizeof row_factors);
    }
}

static void attend(const Attention *op, const Keys *keys, int top, int count,
                   const Workspace *workspace) {
    const size_t stride = keys->stride, heads = op->heads;
    const int depth = op->keys.columns, width = op->values.columns;
    // Where a row holds just its heads, all of them make one product.
    bool packed = count == 1 || (size_t)op->queries.stride == heads * depth;
    for (size_t head = 0; head < (packed ? 1 : heads); head++)
        cpu_product(&(Product){.a = matrix_row(op->queries, top) + head * depth,
                               .a_stride = packed ? depth : op->queries.stride,
                               .b = keys->keys,
                               .b_stride = stride,
                               .panel_stride = PANEL,
                               .c = workspace->logits + head * stride,
                               .c_stride = packed ? stride : heads * stride,
                               .rows = packed ? count * op->heads : count,
                               .columns = keys->count,
                               .depth = depth});
    softmax_rows(op, keys, top, count, workspace);
    cpu_product(&(Product){.a = workspace->logits,
                           .a_stride = stride,
                           .b = matrix_row(op->values, keys->first),
                           .b_stride = op->values.stride,
                           .panel_stride = PANEL,
                           .c = workspace->sums,
                           .c_stride = workspace->sum_stride,
                           .rows = count * op->heads,
                           .columns = width,
                           .depth = keys->count});
    for (int query = 0; query < count; query++) {
        float *out = matrix_row(op->out, top + query);
        for (size_t row = query * heads; row < (query + 1) * heads; row++, out += width)
            for (int i = 0; i < width; i += LANES)
                store_some(out + i,
                           load(workspace->sums + row * workspace->sum_stride + i) *
                               workspace->row_factors[row],
                           width - i);
    }
}

static void attend_segment(const Attention *op, int segment, const Workspace *workspace) {
    const int32_t *first = op->segments.first + segment;
    Keys keys = {.first = first[0] - op->segments.base, .count = first[1] - first[0]};
    if (keys.count == 0) {
        if (op->one_query)
            memset(matrix_row(op->out, segment), 0, op->out.columns * sizeof(float));
        return;
    }
    keys.stride = ROUND_UP(keys.count, LANES);
    keys.switches = workspace->keys;
    keys.key_scales = keys.switches + keys.stride;
    keys.value_scales = keys.key_scales + keys.stride;
    for (size_t axis = 0; axis < 3; axis++)
        keys.directions[axis] = keys.value_scales + (1 + axis) * keys.stride;
    keys.keys = workspace->keys + (size_t)KEY_HEADER_ROWS * keys.stride;
    transpose(op->switches, &keys, keys.switches);
    transpose(op->key_scales, &keys, keys.key_scales);
    transpose(op->value_scales, &keys, keys.value_scales);
    transpose(op->directions, &keys, keys.directions[0]);
    transpose(op->keys, &keys, keys.keys);
    if (op->one_query)
        attend(op, &keys, segment, 1, workspace);
    for (int done = 0; !op->one_query && done < keys.count; done += QUERY_STEP)
        attend(op, &keys, keys.first + done, MIN(QUERY_STEP, keys.count - done), workspace);
}

void cpu_attention(Stream *stream, const Attention *op) {
    size_t longest = 0, rows = (size_t)QUERY_STEP * op->heads;
    for (int i = 0; i < op->segments.count; i++)
        longest = MAX(longest, (size_t)(op->segments.first[i + 1] - op->segments.first[i]));
    longest = ROUND_UP(longest, LANES);
    PoolMark mark = stream_mark(stream);
    Workspace workspace = {.sum_stride = ROUND_UP((size_t)op->values.columns, LANES)};
    workspace.keys =
        stream_host(stream, NULL, (KEY_HEADER_ROWS + op->keys.columns) * longest, sizeof(float));
    workspace.key_factors =
        stream_host(stream, NULL, longest / LANES * QUERY_STEP, sizeof(KeyFactors));
    workspace.logits = stream_host(stream, NULL, rows * longest, sizeof(float));
    workspace.sums = stream_host(stream, NULL, rows * workspace.sum_stride, sizeof(float));
    workspace.row_factors = stream_host(stream, NULL, rows, sizeof(float));
    for (int segment = 0; !stream->failed && segment < op->segments.count; segment++)
        attend_segment(op, segment, &workspace);
    stream_rewind(stream, mark);
}
