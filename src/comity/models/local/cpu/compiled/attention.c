// Attention that reads keys and values directly from the KV cache, which is [slots, heads, key + value]. WIDTH is the
// head size, and FOLD query heads share each key-value head. See attention/spans.py for spans and entries.

#include "vectors.h"

#define WORDS (WIDTH / PACK)
#define HIDDEN -1e30f
// A span with fewer query heads than this for each key-value head would leave most lanes of `wide` empty.
#define FEW (LANES * 5 / 8)
// The number of vectors of a value that fit in the accumulator registers.
#define STRETCH (WORDS / LANES % 2 || 2 * PACK * FOLD > LANES + 8 ? 1 : 2)
#define BLOCK 64
#define ACROSS 3
#define DOWN (LANES == 16 ? 8 : 4)

typedef struct {
    const number *query, *cache;
    int64_t token_stride, head_stride;
    int heads, entries, length;
    const int32_t *tokens, *first, *last, *slots;
    float scale, cap;
    // For each entry and query head: the weighted mean of the values, and the log-sum-exp of the scores.
    float *means, *masses;
} Span;

INLINE const word *query_of(const Span *s, int entry, int head) {
    return (const word *)(s->query + s->tokens[entry] * s->token_stride + head * s->head_stride);
}

// Positions past the end of the span repeat its last key, which is finite, and are then masked.
INLINE const word *key_of(const Span *s, int index, int head) {
    return (const word *)(s->cache + ((int64_t)s->slots[MIN(index, s->length - 1)] * s->heads + head) * 2 * WIDTH);
}

INLINE void fetch(const word *key) { UNROLLED EACH(line, WORDS / 8) __builtin_prefetch(key + 16 * line); }

INLINE floats scaled(const Span *s, floats products) {
    floats scores = products * s->scale;
    if (!s->cap) return scores;
    floats decay = exponential(larger(scores, -scores) * (-2 / s->cap)), size = s->cap * (1 - decay) / (1 + decay);
    return pick(scores < 0, -size, size);
}

// The products of a query with LANES keys, one in each lane.
INLINE floats products(const ints *query, const word **keys, int offset) {
    floats sums[LANES];
    UNROLLED EACH(key, LANES) {
        sums[key] = all(0);
        UNROLLED EACH(v, WORDS / LANES) sums[key] = add_product(sums[key], query[v], ((const ints *)(keys[key] + offset))[v]);
    }
    UNROLLED for (int left = LANES / 2; left; left /= 2) UNROLLED EACH(n, left)
        sums[n] = __builtin_shuffle(sums[2 * n], sums[2 * n + 1], 2 * LANE) +
                  __builtin_shuffle(sums[2 * n], sums[2 * n + 1], 2 * LANE + 1);
    return sums[0];
}

// Decoding has one or two queries and is bound by memory. Keys go in the SIMD lanes, and all heads are done together,
// since a token's heads are adjacent in memory.
static void narrow(const Span *s) {
    int columns = s->entries * s->heads * FOLD;
    floats mixed[columns][WIDTH / LANES], totals[columns];
    float peaks[columns];
    memset(mixed, 0, sizeof mixed), memset(totals, 0, sizeof totals);
    EACH(column, columns) peaks[column] = HIDDEN;
    const word *keys[2 * LANES];
    EACH(key, LANES) keys[LANES + key] = key_of(s, s->first[0] + key, 0);
    for (int start = s->first[0]; start < s->length; start += LANES) {
        EACH(key, LANES) keys[key] = keys[LANES + key], keys[LANES + key] = key_of(s, start + LANES + key, 0);
        // Prefetch the next keys in memory order.
        int ahead = LANES, part = 0;
        EACH(head, s->heads) EACH(entry, s->entries) {
            int column = (entry * s->heads + head) * FOLD, offset = head * 2 * WORDS;
            ints seen = (start + LANE >= s->first[entry]) & (start + LANE < s->last[entry]), weights[FOLD];
            floats scores[FOLD], excess = all(0);
            UNROLLED EACH(f, FOLD) {
                scores[f] = scaled(s, products((const ints *)query_of(s, entry, head * FOLD + f), keys, offset));
                scores[f] = pick(seen, scores[f], all(2 * HIDDEN));
                excess = larger(excess, scores[f] - peaks[column + f]);
            }
            if (largest_of(excess) > 0) EACH(f, FOLD) {
                float peak = largest_of(larger(scores[f], all(peaks[column + f])));
                floats shrink = exponential(all(peaks[column + f] - peak));
                UNROLLED EACH(v, WIDTH / LANES) mixed[column + f][v] *= shrink;
                totals[column + f] *= shrink, peaks[column + f] = peak;
            }
            UNROLLED EACH(f, FOLD) {
                floats odds = exponential(scores[f] - peaks[column + f]);
                totals[column + f] += odds;
                store((number *)&weights[f], odds);
            }
            for (int from = 0; from < WORDS / LANES; from += STRETCH) {
                floats sums[FOLD][STRETCH * PACK];
                UNROLLED EACH(f, FOLD) UNROLLED EACH(v, STRETCH * PACK) sums[f][v] = mixed[column + f][from * PACK + v];
                EACH(pair, LANES / PACK) {
                    if (!entry && !from) UNROLLED EACH(p, PACK) {
                        fetch(keys[ahead] + part * 2 * WORDS);
                        if (++part == s->heads) part = 0, ahead++;
                    }
                    const ints *one = (const ints *)(keys[pair * PACK] + offset + WORDS) + from;
                    const ints *other = (const ints *)(keys[pair * PACK + PACK - 1] + offset + WORDS) + from;
                    UNROLLED EACH(v, STRETCH * PACK) {
                        ints values = zipped(one[v / PACK], other[v / PACK], v % PACK);
                        UNROLLED EACH(f, FOLD) sums[f][v] = add_product(sums[f][v], ((word *)&weights[f])[pair] - (ints){0}, values);
                    }
                }
                UNROLLED EACH(f, FOLD) UNROLLED EACH(v, STRETCH * PACK) mixed[column + f][from * PACK + v] = sums[f][v];
            }
        }
    }
    EACH(column, columns) {
        float total = sum_of(totals[column]);
        s->masses[column] = peaks[column] + logf(total);
        EACH(v, WIDTH / LANES) ((floats *)s->means)[column * (WIDTH / LANES) + v] = mixed[column][v] * (1 / total);
    }
}

// sums[row] += the product of a row of `left` and the columns in the lanes of `right`.
INLINE void multiply(const int across, floats (*sums)[ACROSS], const word *left, const int row_stride,
                     const int stride, ints (*right)[ACROSS], int depth) {
    EACH(k, depth) UNROLLED EACH(row, DOWN) {
        ints each = left[row * row_stride + k * stride] - (ints){0};
        UNROLLED EACH(v, across) sums[row][v] = add_product(sums[row][v], each, right[k][v]);
    }
}

// Prefill and shared prefixes have many queries. They go in the SIMD lanes, `across` vectors starting at `from`.
INLINE void wide(const int across, const Span *s, int head, int from) {
    int columns = MIN(across * LANES, s->entries * FOLD - from);
    ints queries[WORDS][ACROSS], weights[BLOCK / PACK][ACROSS], first[ACROSS], last[ACROSS];
    floats mixed[WIDTH][ACROSS] = {0}, scores[BLOCK][ACROSS], peaks[ACROSS], totals[ACROSS] = {0};
    word keys[BLOCK][WORDS] __attribute__((aligned(64))), values[BLOCK / PACK][WIDTH] __attribute__((aligned(64)));
    const ints *asking[ACROSS * LANES];
    ints square[LANES];
    EACH(lane, across * LANES) {
        int column = from + MIN(lane, columns - 1), entry = column / FOLD;
        asking[lane] = (const ints *)query_of(s, entry, head * FOLD + column % FOLD);
        ((word *)first)[lane] = s->first[entry], ((word *)last)[lane] = s->last[entry];
    }
    EACH(v, across) EACH(part, WORDS / LANES) {
        UNROLLED EACH(n, LANES) square[n] = asking[v * LANES + n][part];
        transpose(square);
        UNROLLED EACH(n, LANES) queries[part * LANES + n][v] = square[n];
    }
    EACH(v, across) peaks[v] = all(HIDDEN);
    int end = last[across - 1][LANES - 1];
    for (int start = first[0][0]; start < end; start += BLOCK) {
        int count = MIN(BLOCK, (end - start + DOWN - 1) / DOWN * DOWN);
        EACH(pair, count / PACK) {
            const ints *both[PACK];
            UNROLLED EACH(p, PACK) both[p] = (const ints *)key_of(s, start + pair * PACK + p, head);
            UNROLLED EACH(v, WORDS / LANES) UNROLLED EACH(p, PACK) {
                ((ints *)keys[pair * PACK + p])[v] = both[p][v];
                ((ints *)values[pair])[v * PACK + p] = zipped(both[0][WORDS / LANES + v], both[PACK - 1][WORDS / LANES + v], p);
            }
        }
        floats highest[ACROSS], shrink[ACROSS];
        UNROLLED EACH(v, across) highest[v] = peaks[v];
        int all_seen = start >= first[across - 1][LANES - 1] && start + count <= last[0][0];
        for (int key = 0; key < count; key += DOWN) {
            floats sums[DOWN][ACROSS];
            UNROLLED EACH(row, DOWN) UNROLLED EACH(v, across) sums[row][v] = all(0);
            multiply(across, sums, keys[key], WORDS, 1, queries, WORDS);
            UNROLLED EACH(row, DOWN) UNROLLED EACH(v, across) scores[key + row][v] = sums[row][v];
        }
        EACH(key, count) UNROLLED EACH(v, across) {
            floats score = scaled(s, scores[key][v]);
            if (!all_seen) score = pick((start + key >= first[v]) & (start + key < last[v]), score, all(2 * HIDDEN));
            scores[key][v] = score, highest[v] = larger(highest[v], score);
        }
        UNROLLED EACH(v, across) {
            shrink[v] = exponential(peaks[v] - highest[v]);
            peaks[v] = highest[v], totals[v] *= shrink[v];
        }
        EACH(pair, count / PACK) {
            UNROLLED EACH(p, PACK) fetch(key_of(s, start + BLOCK + pair * PACK + p, head));
            UNROLLED EACH(v, across) {
                floats parts[PACK];
                UNROLLED EACH(p, PACK) totals[v] += parts[p] = exponential(scores[pair * PACK + p][v] - peaks[v]);
                weights[pair][v] = packed(parts);
            }
        }
        for (int d = 0; d < WIDTH; d += DOWN) {
            floats sums[DOWN][ACROSS];
            UNROLLED EACH(row, DOWN) UNROLLED EACH(v, across) sums[row][v] = mixed[d + row][v] * shrink[v];
            multiply(across, sums, values[0] + d, 1, WIDTH, weights, count / PACK);
            UNROLLED EACH(row, DOWN) UNROLLED EACH(v, across) mixed[d + row][v] = sums[row][v];
        }
    }
    EACH(v, across) EACH(part, WIDTH / LANES) {
        UNROLLED EACH(n, LANES) square[n] = (ints)(mixed[part * LANES + n][v] * (1 / totals[v]));
        transpose(square);
        UNROLLED EACH(n, LANES) mixed[part * LANES + n][v] = (floats)square[n];
    }
    EACH(lane, columns) {
        int64_t place = ((from + lane) / FOLD * s->heads + head) * FOLD + (from + lane) % FOLD;
        s->masses[place] = ((float *)peaks)[lane] + logf(((float *)totals)[lane]);
        floats *means = (floats *)(s->means + place * WIDTH);
        UNROLLED EACH(part, WIDTH / LANES) means[part] = mixed[part * LANES + lane % LANES][lane / LANES];
    }
}

// Merge each token's results from several spans, weighted by log-sum-exp. `places` is padded with -1.
static void merge(const int32_t *places, int most, int heads, const float *means, const float *masses, number *output) {
    EACH(head, heads) {
        float peak = HIDDEN, total = 0;
        floats sums[WIDTH / LANES] = {0};
        EACH(n, most) if (places[n] >= 0 && masses[places[n] * heads + head] > peak) peak = masses[places[n] * heads + head];
        EACH(n, most) if (places[n] >= 0) {
            int64_t place = (int64_t)places[n] * heads + head;
            float weight = masses[place] == peak ? 1 : expf(masses[place] - peak);
            total += weight;
            UNROLLED EACH(v, WIDTH / LANES) sums[v] += weight * ((const floats *)(means + place * WIDTH))[v];
        }
        UNROLLED EACH(v, WIDTH / LANES) store(output + head * WIDTH + v * LANES, sums[v] * (1 / total));
    }
}

// The struct that `InPlace` builds: `Joined` and `places_of` from spans.py, and room for each entry's results.
typedef struct {
    int64_t spans, count, most;
    const int32_t *entry_starts, *slot_starts, *tokens, *first, *last, *slots, *places;
    float *means, *masses;
} Layout;

void attend(const number *query, int64_t token_stride, int64_t head_stride, const number *cache, int64_t heads,
            const Layout *l, double scale, double cap, number *output, int64_t threads) {
    int taken = 0;
#pragma omp parallel num_threads(threads)
    {
        // Every thread enumerates the tasks, and runs the one whose number it has claimed.
        int task = 0, mine = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
        EACH(n, l->spans) {
            int64_t at = l->entry_starts[n], slot = l->slot_starts[n];
            Span s = {query, cache, token_stride, head_stride, heads, l->entry_starts[n + 1] - at,
                      l->slot_starts[n + 1] - slot, l->tokens + at, l->first + at, l->last + at, l->slots + slot,
                      scale, cap, l->means + at * heads * FOLD * WIDTH, l->masses + at * heads * FOLD};
            int columns = s.entries * FOLD, few = columns < FEW;
            int vectors = (columns + LANES - 1) / LANES, parts = (vectors + ACROSS - 1) / ACROSS;
            EACH(head, few ? 1 : heads) EACH(part, parts) {
                if (task++ != mine) continue;
                int from = part * vectors / parts, across = (part + 1) * vectors / parts - from;
                if (few) narrow(&s);
                else if (across == 1) wide(1, &s, head, from * LANES);
                else if (across == 2) wide(2, &s, head, from * LANES);
                else wide(3, &s, head, from * LANES);
                mine = __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
            }
        }
#pragma omp barrier
#pragma omp for
        EACH(token, l->count)
            merge(l->places + token * l->most, l->most, heads * FOLD, l->means, l->masses,
                  output + token * heads * FOLD * WIDTH);
    }
}
