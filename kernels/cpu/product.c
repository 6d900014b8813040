// Matrix products. Each element is summed in one order, whatever the shape of the call, which a
// BLAS does not promise; nor does a BLAS take weights that are packed once.
#include "kernels/cpu/kernels.h"

enum { TILE_ROWS = 6 };

INLINE void tile(const Product *p, const float *a, const float *b, float *c, int rows,
                 int vectors) {
    const size_t a_stride = p->a_stride, b_stride = p->b_stride, c_stride = p->c_stride;
    Vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++)
            sums[row][v] = p->add ? load(c + row * c_stride + v * LANES) : splat(0);
    }
#pragma GCC unroll 2
    for (const float *end = a + p->depth; a < end; a++, b += b_stride) {
        Vector right[TILE_VECTORS];
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++)
            right[v] = load(b + v * LANES);
        UNROLL
        for (int row = 0; row < rows; row++) {
            Vector left = splat(a[row * a_stride]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] += left * right[v];
        }
    }
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (size_t v = 0; v < (size_t)vectors; v++)
            store(c + row * c_stride + v * LANES, sums[row][v]);
    }
}

INLINE void panel(const Product *p, const float *b, float *c, int vectors) {
    const float *a = p->a;
    int rows = p->rows;
    for (; rows >= TILE_ROWS; rows -= TILE_ROWS) {
        tile(p, a, b, c, TILE_ROWS, vectors);
        a += TILE_ROWS * p->a_stride;
        c += TILE_ROWS * p->c_stride;
    }
    switch (rows) {
    case 1: tile(p, a, b, c, 1, vectors); break;
    case 2: tile(p, a, b, c, 2, vectors); break;
    case 3: tile(p, a, b, c, 3, vectors); break;
    case 4: tile(p, a, b, c, 4, vectors); break;
    case 5: tile(p, a, b, c, 5, vectors); break;
    default: break;
    }
}

void cpu_product(const Product *product) {
    const Product p = *product; // a copy, which stores cannot alias
    const float *b = p.b;
    for (int column = 0; column < p.columns; column += PANEL, b += p.panel_stride) {
        int vectors = DIVIDE_UP(p.columns - column, LANES);
        if (vectors >= TILE_VECTORS)
            panel(&p, b, p.c + column, TILE_VECTORS);
        else if (vectors == 1)
            panel(&p, b, p.c + column, 1);
#if CPU_LANES == 16
        else if (vectors == 2)
            panel(&p, b, p.c + column, 2);
        else
            panel(&p, b, p.c + column, 3);
#endif
    }
}
