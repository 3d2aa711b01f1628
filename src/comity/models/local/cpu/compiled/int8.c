// An 8-bit linear layer for x86 processors, whose weight is packed in panels and prefetched as in products.c.
//
// Without VNNI, bytes are multiplied into 16-bit sums, and widening each sum takes as long as multiplying. Here a sum is
// widened only once in a run of 32 inputs, of which it takes half. It cannot overflow: int8.py limits the length of
// each half of a run, as a vector, so that by the Cauchy-Schwarz inequality their product fits in 16 bits.

#include "tiles.h"

#if LANES == 16
#define X86(operation, a, b) _mm512_##operation((__m512i)(a), (__m512i)(b))
#else
#define X86(operation, a, b) _mm256_##operation((__m256i)(a), (__m256i)(b))
#endif

// The words in a run, and the runs that are done for all the panels before the next, so that they stay in the cache.
#define RUN 8
#define SLAB 64

typedef uint16_t halves __attribute__((vector_size(4 * LANES)));
// One instruction multiplies unsigned bytes by signed ones, so weights have 64 added, or 128 with VNNI. `start` undoes it.
typedef struct { word start, inputs[RUN]; } Run;

static Run run_of(const uint8_t *bytes) {
    Run run;
    int sums[2] = {0};
    memcpy(run.inputs, bytes, sizeof run.inputs);
    UNROLLED EACH(k, RUN) run.inputs[k] ^= 0x80808080;
    UNROLLED EACH(k, 4 * RUN) sums[k / 2 % 2] += bytes[k] - 128;
    run.start = VNNI ? -128 * (sums[0] + sums[1]) : (uint16_t)(-64 * sums[0]) | (uint32_t)(uint16_t)(-64 * sums[1]) << 16;
    return run;
}

INLINE void multiply_rows(const int rows, const Run *inputs, int stride, int runs, const ints *panel,
                          ints (*sums)[PANEL_VECTORS], const char *ahead, int pace) {
#if VNNI
    __m512i totals[PANEL_ROWS][PANEL_VECTORS];
    UNROLLED EACH(row, rows) {
        int start = 0;
        EACH(r, runs) start += inputs[row * stride + r].start;
        UNROLLED EACH(v, PANEL_VECTORS) totals[row][v] = _mm512_set1_epi32(start);
    }
    _Pragma("GCC unroll 1") EACH(k, runs * RUN) {
        __builtin_prefetch(ahead + k * pace, 0, 2);
        UNROLLED EACH(row, rows) {
            __m512i input = _mm512_set1_epi32(((const word *)(inputs + row * stride))[k + k / RUN + 1]);
            // With the intrinsic, GCC 12 copies each sum to memory and back.
            UNROLLED EACH(v, PANEL_VECTORS)
                asm("vpdpbusd %2, %1, %0" : "+v"(totals[row][v]) : "v"((__m512i)panel[k * PANEL_VECTORS + v]), "v"(input));
        }
    }
    UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS) sums[row][v] = (ints)totals[row][v];
#else
    UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS) sums[row][v] = (ints){0};
    EACH(r, runs) {
        halves partial[PANEL_ROWS][PANEL_VECTORS];
        UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS)
            partial[row][v] = (halves)(inputs[row * stride + r].start - (ints){0});
        _Pragma("GCC unroll 1") EACH(k, RUN) {
            __builtin_prefetch(ahead + (r * RUN + k) * pace, 0, 2);
            UNROLLED EACH(row, rows) {
                ints input = inputs[row * stride + r].inputs[k] - (ints){0};
                UNROLLED EACH(v, PANEL_VECTORS)
                    partial[row][v] += (halves)X86(maddubs_epi16, panel[(r * RUN + k) * PANEL_VECTORS + v], input);
            }
        }
        UNROLLED EACH(row, rows) UNROLLED EACH(v, PANEL_VECTORS)
            sums[row][v] += (ints)X86(madd_epi16, partial[row][v], 1 + (halves){0});
        // This keeps `sums` in memory, since `partial` needs the registers.
        asm volatile("" : : "r"(sums) : "memory");
    }
#endif
}

// The part of a layer that multiplies the runs from `from` on, and adds to the outputs of those before.
typedef struct {
    const Run *inputs;
    const ints *weight;
    const float *scales, *steps;
    float *outputs;
    int64_t runs, width, from;
} Slab;

static void multiply_tile(const void *slab, Tile tile) {
    Slab s = *(const Slab *)slab;
    int length = MIN(SLAB, s.runs - s.from);
    const Run *inputs = s.inputs + tile.first_row * s.runs + s.from;
    const ints *panel = s.weight + (tile.panel * s.runs + s.from) * RUN * PANEL_VECTORS;
    const char *ahead = (const char *)(panel + s.runs * RUN * PANEL_VECTORS) + tile.turn * length * RUN * tile.pace;
    float *outputs = s.outputs + tile.first_row * s.width + tile.panel * PANEL;
    EACH(row, tile.rows) UNROLLED EACH(v, PANEL_VECTORS) __builtin_prefetch(outputs + row * s.width + v * LANES, 1);
    ints sums[PANEL_ROWS][PANEL_VECTORS];
#define ROWS(n) case n: multiply_rows(n, inputs, s.runs, length, panel, sums, ahead, tile.pace); break;
    switch (tile.rows) { ROWS(1) ROWS(2) ROWS(3) ROWS(4) ROWS(5) ROWS(6) }
    EACH(row, tile.rows) UNROLLED EACH(v, PANEL_VECTORS) {
        float *at = outputs + row * s.width + v * LANES;
        floats step = load(s.steps + tile.panel * PANEL + v * LANES) * s.scales[tile.first_row + row];
        store(at, __builtin_convertvector(sums[row][v], floats) * step + (s.from ? load(at) : all(0)));
    }
}

// `bytes` and `scales` are from `round_to_bytes`, `steps` scales each output, and `inputs` is room for the runs.
void linear(const uint8_t *bytes, const float *scales, Run *inputs, const ints *weight, const float *steps,
            float *outputs, int64_t rows, int64_t runs, int64_t width, int64_t threads) {
#pragma omp parallel for num_threads(threads)
    for (int64_t n = 0; n < rows * runs; n++) inputs[n] = run_of(bytes + n * 4 * RUN);
    for (int from = 0; from < runs; from += SLAB)
        each_tile(multiply_tile, &(Slab){inputs, weight, scales, steps, outputs, runs, width, from}, rows, width, threads);
}
