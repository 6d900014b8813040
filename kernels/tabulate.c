#include "kernels/tabulate.h"

#include "base/util.h"

#include <assert.h>

// Chebyshev-Lobatto nodes. The even ones fix the polynomial and the odd ones check it. Since the
// ends are nodes, a kink anywhere in a piece shows.
enum { NODES = 2 * TABLE_TERMS - 1, MAX_PIECES = 1 << 16 };
#define MAX_ARGUMENT 1e18 // far beyond any sound model, and well within float32

typedef struct BuiltPiece {
    struct BuiltPiece *next;
    TableInterval piece;
    float coefficients[];
} BuiltPiece;

typedef struct {
    Stream *stream;
    const TableFunction *function;
    double nodes[NODES];
    double basis[TABLE_TERMS][TABLE_TERMS]; // each even node's Lagrange polynomial
    double *values, *coefficients;
    int stride, count;
    BuiltPiece *first, **last;
} Builder;

static void make_basis(Builder *builder) {
    for (int i = 0; i < NODES; i++)
        builder->nodes[i] = -cos(M_PI * i / (NODES - 1));
    for (int i = 0; i < NODES; i += 2) {
        double *terms = builder->basis[i / 2];
        terms[TABLE_TERMS - 1] = 1;
        for (int other = 0; other < NODES; other += 2)
            for (int term = 0; other != i && term < TABLE_TERMS; term++)
                terms[term] = ((term + 1 < TABLE_TERMS ? terms[term + 1] : 0) -
                               builder->nodes[other] * terms[term]) /
                              (builder->nodes[i] - builder->nodes[other]);
    }
}

static double bucket_start(int bucket) {
    int steps = bucket < 0 ? -bucket : bucket;
    double shifted = ldexp(1 + (double)(steps % BUCKETS_PER_OCTAVE) / BUCKETS_PER_OCTAVE,
                           steps / BUCKETS_PER_OCTAVE);
    return bucket < 0 ? 1 - shifted : shifted - 1;
}

// Leaves the polynomial in builder->coefficients, and says whether it is accurate.
static bool fit(Builder *builder, double middle, double half_width) {
    const TableFunction *function = builder->function;
    size_t width = function->width;
    for (int i = 0; i < NODES; i++)
        function->evaluate(function->context, middle + half_width * builder->nodes[i],
                           builder->values + i * width);
    bool accurate = true;
    for (size_t column = 0; column < width; column++) {
        const double *values = builder->values + column;
        double *terms = builder->coefficients + column * TABLE_TERMS;
        for (int term = 0; term < TABLE_TERMS; term++) {
            terms[term] = 0;
            for (int i = 0; i < NODES; i += 2)
                terms[term] += builder->basis[i / 2][term] * values[i * width];
        }
        for (int i = 1; i < NODES; i += 2) {
            double value = 0;
            for (int term = 0; term < TABLE_TERMS; term++)
                value = value * builder->nodes[i] + terms[term];
            accurate &= fabs(value - values[i * width]) <= TABLE_TOLERANCE * (1 + fabs(value));
        }
    }
    return accurate;
}

static void keep_piece(Builder *builder, TableInterval piece) {
    size_t floats = (size_t)TABLE_TERMS * builder->stride;
    if (++builder->count > MAX_PIECES)
        STREAM_FAIL(builder->stream, "an embedding net is too rough for a table of %d pieces",
                    MAX_PIECES);
    BuiltPiece *built =
        stream_host(builder->stream, NULL, 1, sizeof *built + floats * sizeof(float));
    if (!built)
        return;
    *built = (BuiltPiece){.piece = piece};
    for (int term = 0; term < TABLE_TERMS; term++)
        for (int column = 0; column < builder->stride; column++)
            built->coefficients[term * builder->stride + column] =
                column < builder->function->width
                    ? (float)(builder->coefficients[column * TABLE_TERMS + term] *
                              builder->function->scale)
                    : 0;
    *builder->last = built;
    builder->last = &built->next;
}

// Ends where float32 cannot tell the arguments apart, so the depth is at most 21.
static void cover(Builder *builder, double start, double end) { // NOLINT(misc-no-recursion)
    float middle = (float)((start + end) / 2);
    double half_width = (end - start) / 2;
    if (builder->stream->failed)
        return;
    if (fit(builder, middle, half_width) || half_width < 0x1p-21 * (1 + fabsf(middle))) {
        keep_piece(builder, (TableInterval){(float)end, middle, (float)(1 / half_width)});
        return;
    }
    cover(builder, start, start + half_width);
    cover(builder, start + half_width, end);
}

static void upload(Builder *builder, MemoryPool *pool, int buckets, Table *table) {
    Stream *stream = builder->stream;
    size_t floats = (size_t)TABLE_TERMS * builder->stride;
    int32_t *first_piece = stream_host(stream, NULL, buckets, sizeof *first_piece);
    TableInterval *pieces = stream_host(stream, NULL, builder->count, sizeof *pieces);
    float *coefficients = stream_host(stream, NULL, builder->count * floats, sizeof(float));
    int piece = 0, bucket = 0;
    for (BuiltPiece *built = builder->first; built && !stream->failed;
         built = built->next, piece++) {
        pieces[piece] = built->piece;
        memcpy(coefficients + piece * floats, built->coefficients, floats * sizeof(float));
        while (bucket < buckets &&
               (!built->next || bucket_start(table->low_bucket + bucket) < built->piece.end))
            first_piece[bucket++] = piece;
    }
    table->first_piece = stream_upload(stream, pool, first_piece, buckets, sizeof *first_piece);
    table->pieces = stream_upload(stream, pool, pieces, builder->count, sizeof *pieces);
    table->coefficients =
        stream_upload(stream, pool, coefficients, builder->count * floats, sizeof(float));
}

Table tabulate(Stream *stream, MemoryPool *pool, const TableFunction *function) {
    assert(pool && pool != &stream->scratch);
    if (!(function->low >= -MAX_ARGUMENT && function->high <= MAX_ARGUMENT)) {
        STREAM_FAIL(stream, "the model's input statistics are out of range");
        return (Table){0};
    }
    PoolMark mark = stream_mark(stream);
    Builder builder = {
        .stream = stream,
        .function = function,
        .values = stream_host(stream, NULL, (size_t)NODES * function->width, sizeof(double)),
        .coefficients =
            stream_host(stream, NULL, (size_t)TABLE_TERMS * function->width, sizeof(double)),
        .stride = table_stride(function->width),
        .last = &builder.first};
    make_basis(&builder);
    Table table = {.low = (float)MIN(function->low, 0),
                   .high = (float)MAX(function->high, 0),
                   .stride = builder.stride};
    table.low_bucket = -ROUND_UP(-table_bucket(table.low), BUCKETS_PER_OCTAVE);
    int end = ROUND_UP(table_bucket(table.high) + 1, BUCKETS_PER_OCTAVE);
    for (int bucket = table.low_bucket; bucket < end; bucket += BUCKETS_PER_OCTAVE)
        cover(&builder, bucket_start(bucket), bucket_start(bucket + BUCKETS_PER_OCTAVE));
    upload(&builder, pool, end - table.low_bucket, &table);
    stream_rewind(stream, mark);
    return table;
}
