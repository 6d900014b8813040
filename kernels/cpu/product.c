// Matrix products. Each element is summed in one order, whatever the shape of the call, which a
// BLAS does not promise; nor does a BLAS take weights that are packed once.
#include "kernels/cpu/kernels.h"

// A wide tile takes in a last panel of one vector, whose own tile would wait on its few sums.
enum { WIDE_ROWS = 4, WIDE_VECTORS = TILE_VECTORS + 1 };

INLINE void add_row(Vector *sums, const float *values, size_t vectors) {
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        sums[v] += load(values + v * LANES);
}

// The addends come last, so that the multiplications never wait for them.
INLINE void tile(const Product *p, const float *b, size_t top, size_t left, size_t rows,
                 size_t vectors) {
    const size_t a_stride = p->a_stride, b_stride = p->b_stride, c_stride = p->c_stride;
    const float *a = p->a + top * a_stride;
    float *c = p->c + top * c_stride + left;
    Vector sums[TILE_ROWS][WIDE_VECTORS] = {0};
    for (const float *end = a + p->depth; a < end; a++, b += b_stride) {
        Vector right[WIDE_VECTORS];
        UNROLL
        for (size_t v = 0; v < vectors; v++)
            right[v] = load(b + (v < TILE_VECTORS ? v * LANES : p->panel_stride));
        UNROLL
        for (size_t row = 0; row < rows; row++) {
            Vector factor = splat(a[row * a_stride]);
            UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[row][v] += factor * right[v];
        }
    }
    if (p->add) {
        UNROLL
        for (size_t row = 0; row < rows; row++)
            add_row(sums[row], c + row * c_stride, vectors);
    }
    UNROLL
    for (int i = 0; i < 2; i++)
        if (p->addends[i]) {
            UNROLL
            for (size_t row = 0; row < rows; row++)
                add_row(sums[row], p->addends[i][top + row] + left, vectors);
        }
    UNROLL
    for (size_t row = 0; row < rows; row++, c += c_stride) {
        UNROLL
        for (size_t v = 0; v < vectors; v++)
            store(c + v * LANES, sums[row][v]);
    }
}

INLINE void panel(const Product *p, const float *b, int left, int vectors) {
    const int step = vectors == WIDE_VECTORS ? WIDE_ROWS : TILE_ROWS;
    int top = 0;
    for (; top + step <= p->rows; top += step)
        tile(p, b, top, left, step, vectors);
    UNROLL
    for (int rows = 1; rows < step; rows++)
        if (rows == p->rows - top)
            tile(p, b, top, left, rows, vectors);
}

void cpu_product(const Product *product) {
    Product p = *product; // a copy, which stores cannot alias
    for (int column = 0; column < p.columns; column += PANEL) {
        const int zeros = p.lower ? CLAMP(column - p.lower_from, 0, product->depth) : 0;
        const float *b = p.b + column / PANEL * p.panel_stride + zeros * p.b_stride;
        p.a = product->a + zeros;
        p.depth = product->depth - zeros;
        int vectors = DIVIDE_UP(p.columns - column, LANES);
        if (vectors == WIDE_VECTORS && !p.lower) {
            panel(&p, b, column, WIDE_VECTORS);
            return;
        }
        if (vectors >= TILE_VECTORS)
            panel(&p, b, column, TILE_VECTORS);
        else if (vectors == 1)
            panel(&p, b, column, 1);
#if CPU_LANES == 16
        else if (vectors == 2)
            panel(&p, b, column, 2);
        else
            panel(&p, b, column, 3);
#endif
    }
}
