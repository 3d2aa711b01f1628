// A linear layer whose weight is packed in panels, each shaped [words of an input row][PANEL outputs]. The next
// panel is prefetched while one is in use, so that a small batch seldom waits for main memory.

#include "tiles.h"

// A panel does not fit in the first cache, so its weights are fetched into it this many words ahead.
#define SOON 8

typedef struct { const word *inputs; const ints *weight; const number *bias; number *outputs; int64_t depth, width; } Linear;

INLINE void multiply_rows(const int rows, Linear l, Tile tile) {
    const word *inputs = l.inputs + tile.first_row * l.depth;
    const ints *panel = l.weight + tile.panel * l.depth * PANEL_VECTORS;
    const char *ahead = (const char *)(panel + l.depth * PANEL_VECTORS) + tile.turn * l.depth * tile.pace;
    number *outputs = l.outputs + tile.first_row * l.width + tile.panel * PANEL;
    floats sums[PANEL_ROWS][PANEL_VECTORS];
    UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS) {
        sums[row][v] = l.bias ? load(l.bias + tile.panel * PANEL + v * LANES) : all(0);
        __builtin_prefetch(outputs + row * l.width + v * LANES, 1);
    }
    EACH(k, l.depth) {
        __builtin_prefetch(ahead + k * tile.pace, 0, 2);
        UNROLLED EACH(line, PANEL / 16) __builtin_prefetch((const word *)panel + (k + SOON) * PANEL + 16 * line);
        UNROLLED EACH(row, rows) {
            ints input = inputs[row * l.depth + k] - (ints){0};
            UNROLLED EACH(v, PANEL_VECTORS) sums[row][v] = add_product(sums[row][v], input, panel[k * PANEL_VECTORS + v]);
        }
    }
    UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS) store(outputs + row * l.width + v * LANES, sums[row][v]);
}

static void multiply_tile(const void *layer, Tile tile) {
#define ROWS(n) case n: multiply_rows(n, *(const Linear *)layer, tile); break;
    switch (tile.rows) { ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6) }
}

void linear(const word *inputs, const ints *weight, const number *bias, number *outputs, int64_t rows, int64_t depth,
            int64_t width, int64_t threads) {
    each_tile(multiply_tile, &(Linear){inputs, weight, bias, outputs, depth, width}, rows, width, threads);
}
