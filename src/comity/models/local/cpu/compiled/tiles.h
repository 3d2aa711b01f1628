// Cut a matrix product into tiles, each a few rows by one panel of the weight, and share them out between threads.

#pragma once

#include <omp.h>

#include "vectors.h"

// A packed weight is cut into panels of this many outputs. The sums of so many rows by a panel fill the registers.
#define PANEL_VECTORS (LANES / 4)
#define PANEL (PANEL_VECTORS * LANES)
#define PANEL_ROWS 6
// Rows go through all the panels in bands of this many, so that a band stays in the core's cache.
#define BAND 192
// A thread claims this many tiles at a time, from the stretches of at most this many threads.
#define CLAIM 8
#define NEIGHBOURS 4

// The tiles of a panel prefetch the next panel between them. This is the `turn`th, and takes `pace` bytes for each word.
typedef struct { int64_t panel, first_row, rows, turn, pace; } Tile;

// Each thread goes through its own stretch of the tiles in order, so that the panel it prefetches is the one it needs
// next. It then helps its neighbours, since cores are unequal on a shared host and in many laptops.
static void each_tile(void (*compute)(const void *product, Tile), const void *product, int64_t rows, int64_t width,
                      int64_t threads) {
    int panels = width / PANEL, bands = (rows + BAND - 1) / BAND;
    int turns = (rows + bands * PANEL_ROWS - 1) / (bands * PANEL_ROWS), pace = MIN(64, (4 * PANEL + turns - 1) / turns);
    int64_t tiles = (int64_t)bands * panels * turns;
    struct { int count __attribute__((aligned(128))); } claimed[threads];
    EACH(thread, threads) claimed[thread].count = 0;
#pragma omp parallel num_threads(threads)
    for (int team = omp_get_num_threads(), step = 0; step < MIN(team, NEIGHBOURS); step++) {
        int owner = (omp_get_thread_num() + step) % team, start = owner * tiles / team, end = (owner + 1) * tiles / team;
        for (int from; (from = start + __atomic_fetch_add(&claimed[owner].count, CLAIM, __ATOMIC_RELAXED)) < end;)
            for (int number = from; number < MIN(end, from + CLAIM); number++) {
                int turn = number % turns, group = number / turns / panels * turns + turn;
                int64_t first = group * rows / (bands * turns), last = (group + 1) * rows / (bands * turns);
                compute(product, (Tile){number / turns % panels, first, last - first, turn, pace});
            }
    }
}
