#include "kernels/cpu/kernels.h"

enum { QUERY_STEP = 24, OWN_ROWS = 4 };

// One segment's keys by column, so that vectors run over the keys. Each row is padded with zeros.
typedef struct {
    int first, count, stride;
    float *switches, *directions[3], *keys;
} Keys;

static void transpose(Matrix from, const Keys *keys, float *to) {
    size_t stride = keys->stride;
    for (int column = 0; column < from.columns; column++)
        store(to + column * stride + stride - LANES, splat(0));
    for (int row = 0; row < keys->count; row++) {
        const float *values = matrix_row(from, keys->first + row);
        UNROLL
        for (int column = 0; column < from.columns; column++)
            to[column * stride + row] = values[column];
    }
}

// Turns one query's dot products into the weights of the values, but for a factor that it returns.
// `geometry` holds w and then g for each key. Logits are kept ATTENTION_SHIFT too high.
INLINE float weigh(const Attention *op, const Keys *keys, const float *geometry, float *logits) {
    const int stride = keys->stride;
    const float *switches = geometry, *gates = geometry + stride;
    const float hidden = -1e30F, scale = op->scale;
    const bool smooth = op->smooth, gated = op->gated;
    const int missing = smooth ? op->slots - keys->count : 0;
    Vector most = splat(missing ? 0 : hidden);
    for (int i = 0; i < stride; i += LANES) {
        Vector logit = load(logits + i) * (gated ? scale * load(gates + i) : splat(scale));
        Vector w = load(switches + i);
        logit = smooth ? (logit + ATTENTION_SHIFT) * w : logit;
        logit = choose(smooth ? first_lanes(keys->count - i) : w > 0, logit, splat(hidden));
        store(logits + i, logit);
        most = at_least(logit, most);
    }
    float top = lane_max(most);
    Vector sum = splat(0);
    for (int i = 0; i < stride; i += LANES) {
        Vector weight = vector_exp(load(logits + i) - top);
        sum += weight;
        store(logits + i, weight * load(switches + i) * load(gates + i));
    }
    return op->out_scale / (lane_sum(sum) + (float)missing * vector_exp(splat(-top))[0]);
}

static void measure(const Attention *op, const Keys *keys, int query, float *geometry) {
    float own_switch = op->one_query ? 1 : *matrix_row(op->switches, query);
    const float *own = op->directions.data ? matrix_row(op->directions, query) : NULL;
    for (int i = 0; i < keys->stride; i += LANES) {
        store(geometry + i, own_switch * load(keys->switches + i));
        store(geometry + keys->stride + i, own ? own[0] * load(keys->directions[0] + i) +
                                                     own[1] * load(keys->directions[1] + i) +
                                                     own[2] * load(keys->directions[2] + i)
                                               : splat(1));
    }
}

// Room for QUERY_STEP queries: `logits` and `sums` hold a row for each query and head.
typedef struct {
    float *keys, *geometry, *logits, *sums, *factors;
    size_t sum_stride;
} Room;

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
    for (int query = 0; query < count; query++) {
        measure(op, keys, top + query, room->geometry);
        for (size_t row = query * heads; row < (query + 1) * heads; row++)
            room->factors[row] = weigh(op, keys, room->geometry, room->logits + row * stride);
    }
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
    for (size_t axis = 0; axis < 3; axis++)
        keys.directions[axis] = room->keys + (1 + axis) * keys.stride;
    keys.keys = room->keys + (size_t)OWN_ROWS * keys.stride;
    transpose(op->switches, &keys, keys.switches);
    if (op->directions.data)
        transpose(op->directions, &keys, keys.directions[0]);
    transpose(op->keys, &keys, keys.keys);
    if (op->one_query)
        attend(op, &keys, segment, 1, room);
    for (int done = 0; !op->one_query && done < keys.count; done += QUERY_STEP)
        attend(op, &keys, keys.first + done, MIN(QUERY_STEP, keys.count - done), room);
}

void cpu_attention(Lane *lane, const Attention *op) {
    size_t longest = 0, rows = (size_t)QUERY_STEP * op->heads;
    for (int i = 0; i < op->segments.count; i++)
        longest = MAX(longest, (size_t)(op->segments.first[i + 1] - op->segments.first[i]));
    longest = ROUND_UP(longest, LANES);
    StoreMark mark = lane_mark(lane);
    Room room = {.sum_stride = ROUND_UP((size_t)op->values.columns, LANES)};
    room.keys = lane_host(lane, NULL, (OWN_ROWS + op->keys.columns) * longest, sizeof(float));
    room.geometry = lane_host(lane, NULL, 2 * longest, sizeof(float));
    room.logits = lane_host(lane, NULL, rows * longest, sizeof(float));
    room.sums = lane_host(lane, NULL, rows * room.sum_stride, sizeof(float));
    room.factors = lane_host(lane, NULL, rows, sizeof(float));
    for (int segment = 0; !lane->failed && segment < op->segments.count; segment++)
        attend_segment(op, segment, &room);
    lane_rewind(lane, mark);
}
