#include "kernels/cpu/kernels.h"

enum { QUERY_STEP = 24, OWN_ROWS = 6, GROUP = 4 };

// One segment's keys by column, so that vectors run over the keys. Each row is padded with zeros.
typedef struct {
    int first, count, stride;
    float *switches, *key_scales, *value_scales, *directions[3], *keys;
} Keys;

// An absent matrix becomes a row of ones.
static void transpose(Matrix from, const Keys *keys, float *data) {
    const Matrix to = {data, from.columns, keys->count, keys->stride};
    for (int i = 0; !from.data && i < to.stride; i += LANES)
        store(data + i, splat(1));
    for (int row = 0; from.data && row < to.rows; row++)
        store(matrix_row(to, row) + to.stride - LANES, splat(0));
    if (from.data)
        cpu_transpose(matrix_rows(from, keys->first, keys->count), to);
}

#define HIDDEN (-1e30F)

// What the heads of a query share, for each vector of keys.
typedef struct {
    LooseVector w, logit_factor, weight_factor;
} Geometry;

// Four rows of logits, whose long chains of steps overlap.
typedef struct {
    float *logits[GROUP];
    const Geometry *geometry[GROUP];
} Group;

// Turns dot products into logits, kept ATTENTION_SHIFT too high, and returns each row's largest.
INLINE Quad make_logits(const Attention *op, const Keys *keys, const Group *group, bool smooth) {
    const int stride = keys->stride, count = keys->count;
    const Vector least = splat(smooth && op->slots > count ? 0 : HIDDEN);
    Vector most[GROUP] = {least, least, least, least};
    for (int i = 0; i < stride; i += LANES) {
        UNROLL
        for (int row = 0; row < GROUP; row++) {
            const Geometry *geometry = group->geometry[row] + i / LANES;
            const Vector w = geometry->w;
            Vector logit = load(group->logits[row] + i) * geometry->logit_factor;
            logit = smooth ? (logit + ATTENTION_SHIFT) * w : logit;
            logit = choose(smooth ? first_lanes(count - i) : w > 0, logit, splat(HIDDEN));
            store(group->logits[row] + i, logit);
            most[row] = at_least(logit, most[row]);
        }
    }
    return four_maxima(most);
}

INLINE Vector exp_of_negative(Vector x) {
    return plus_exp(0, 1, at_least(x, splat(-EXP_LIMIT)));
}

// Turns dot products into the weights of the values, but for a factor that it returns for each row.
static Quad weigh(const Attention *op, const Keys *keys, Group group) {
    const int stride = keys->stride;
    const Quad top =
        op->smooth ? make_logits(op, keys, &group, true) : make_logits(op, keys, &group, false);
    Vector sums[GROUP] = {0};
    for (int i = 0; i < stride; i += LANES) {
        UNROLL
        for (int row = 0; row < GROUP; row++) {
            Vector weight = exp_of_negative(load(group.logits[row] + i) - top[row]);
            sums[row] += weight;
            store(group.logits[row] + i, weight * group.geometry[row][i / LANES].weight_factor);
        }
    }
    Quad total = four_sums(sums);
    if (op->smooth && op->slots > keys->count) {
        const Vector missing = exp_of_negative(-(Vector){top[0], top[1], top[2], top[3]});
        total += (float)(op->slots - keys->count) *
                 (Quad){missing[0], missing[1], missing[2], missing[3]};
    }
    return op->out_scale / total;
}

static void measure(const Attention *op, Keys keys, int query, Geometry *geometry) {
    const float own_switch = op->one_query ? 1 : *matrix_row(op->switches, query);
    const float scale = op->scale * scale_at(op->query_scales, query);
    const bool directed = op->directions.data != NULL, gated = op->gated;
    float own[3] = {0};
    if (directed)
        memcpy(own, matrix_row(op->directions, query), sizeof own);
    for (int i = 0; i < keys.stride; i += LANES) {
        const Vector w = own_switch * load(keys.switches + i);
        const Vector g = directed ? own[0] * load(keys.directions[0] + i) +
                                        own[1] * load(keys.directions[1] + i) +
                                        own[2] * load(keys.directions[2] + i)
                                  : splat(1);
        *geometry++ = (Geometry){w, (gated ? scale * g : splat(scale)) * load(keys.key_scales + i),
                                 w * g * load(keys.value_scales + i)};
    }
}

// Room for QUERY_STEP queries: `logits` and `sums` hold a row for each query and head.
typedef struct {
    float *keys, *logits, *sums, *factors;
    Geometry *geometry;
    size_t sum_stride;
} Room;

static void weigh_all(const Attention *op, const Keys *keys, int top, int count, const Room *room) {
    const size_t stride = keys->stride, heads = op->heads, rows = count * heads;
    for (size_t query = 0; query < (size_t)count; query++)
        measure(op, *keys, top + (int)query, room->geometry + query * (stride / LANES));
    memset(room->logits + rows * stride, 0,
           (ROUND_UP(rows, GROUP) - rows) * stride * sizeof(float));
    for (size_t first = 0, query = 0; first < rows; first += GROUP) {
        Group group;
        for (size_t i = 0; i < GROUP; i++) {
            const size_t row = first + i;
            query += row < rows && row == (query + 1) * heads;
            group.logits[i] = room->logits + row * stride;
            group.geometry[i] = room->geometry + query * (stride / LANES);
        }
        Quad factors = weigh(op, keys, group);
        memcpy(room->factors + first, &factors, sizeof factors);
    }
}

static void attend(const Attention *op, const Keys *keys, int top, int count, const Room *room) {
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
                               .c = room->logits + head * stride,
                               .c_stride = packed ? stride : heads * stride,
                               .rows = packed ? count * op->heads : count,
                               .columns = keys->count,
                               .depth = depth});
    weigh_all(op, keys, top, count, room);
    cpu_product(&(Product){.a = room->logits,
                           .a_stride = stride,
                           .b = matrix_row(op->values, keys->first),
                           .b_stride = op->values.stride,
                           .panel_stride = PANEL,
                           .c = room->sums,
                           .c_stride = room->sum_stride,
                           .rows = count * op->heads,
                           .columns = width,
                           .depth = keys->count});
    for (int query = 0; query < count; query++) {
        float *out = matrix_row(op->out, top + query);
        for (size_t row = query * heads; row < (query + 1) * heads; row++, out += width)
            for (int i = 0; i < width; i += LANES)
                store_some(out + i,
                           load(room->sums + row * room->sum_stride + i) * room->factors[row],
                           width - i);
    }
}

static void attend_segment(const Attention *op, int segment, const Room *room) {
    const int32_t *first = op->segments.first + segment;
    Keys keys = {.first = first[0] - op->segments.base, .count = first[1] - first[0]};
    if (keys.count == 0) {
        if (op->one_query)
            memset(matrix_row(op->out, segment), 0, op->out.columns * sizeof(float));
        return;
    }
    keys.stride = ROUND_UP(keys.count, LANES);
    keys.switches = room->keys;
    keys.key_scales = keys.switches + keys.stride;
    keys.value_scales = keys.key_scales + keys.stride;
    for (size_t axis = 0; axis < 3; axis++)
        keys.directions[axis] = keys.value_scales + (1 + axis) * keys.stride;
    keys.keys = room->keys + (size_t)OWN_ROWS * keys.stride;
    transpose(op->switches, &keys, keys.switches);
    transpose(op->key_scales, &keys, keys.key_scales);
    transpose(op->value_scales, &keys, keys.value_scales);
    transpose(op->directions, &keys, keys.directions[0]);
    transpose(op->keys, &keys, keys.keys);
    if (op->one_query)
        attend(op, &keys, segment, 1, room);
    for (int done = 0; !op->one_query && done < keys.count; done += QUERY_STEP)
        attend(op, &keys, keys.first + done, MIN(QUERY_STEP, keys.count - done), room);
}

void cpu_attention(Stream *stream, const Attention *op) {
    size_t longest = 0, rows = (size_t)QUERY_STEP * op->heads;
    for (int i = 0; i < op->segments.count; i++)
        longest = MAX(longest, (size_t)(op->segments.first[i + 1] - op->segments.first[i]));
    longest = ROUND_UP(longest, LANES);
    PoolMark mark = stream_mark(stream);
    Room room = {.sum_stride = ROUND_UP((size_t)op->values.columns, LANES)};
    room.keys = stream_host(stream, NULL, (OWN_ROWS + op->keys.columns) * longest, sizeof(float));
    room.geometry = stream_host(stream, NULL, longest / LANES * QUERY_STEP, sizeof(Geometry));
    room.logits = stream_host(stream, NULL, rows * longest, sizeof(float));
    room.sums = stream_host(stream, NULL, rows * room.sum_stride, sizeof(float));
    room.factors = stream_host(stream, NULL, rows, sizeof(float));
    for (int segment = 0; !stream->failed && segment < op->segments.count; segment++)
        attend_segment(op, segment, &room);
    stream_rewind(stream, mark);
}
