// Vectors as wide as the processor's, in GCC's portable notation. BF16 says whether tensors hold bfloat16 or float32.
// A word is 32 bits of a tensor: one float32, or two bfloat16 that one instruction multiplies and sums.

#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#if defined(__AVX512BW__)
#define LANES 16
#define COUNTING {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
#elif defined(__AVX2__)
#define LANES 8
#define COUNTING {0, 1, 2, 3, 4, 5, 6, 7}
#else
#define LANES 4
#define COUNTING {0, 1, 2, 3}
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define EACH(index, count) for (int index = 0; index < (count); index++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))

typedef float floats __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(2), may_alias));
typedef int32_t word __attribute__((may_alias));

static const ints LANE = COUNTING;

INLINE floats all(float x) { return x - (floats){0}; }
INLINE floats pick(ints where, floats yes, floats no) { return (floats)((where & (ints)yes) | (~where & (ints)no)); }
INLINE floats larger(floats a, floats b) {
#if LANES == 16
    return (floats)_mm512_max_ps((__m512)a, (__m512)b);
#elif LANES == 8
    return (floats)_mm256_max_ps((__m256)a, (__m256)b);
#else
    return pick(a > b, a, b);
#endif
}

#if BF16
#define PACK 2
typedef uint16_t number;
INLINE floats load(const number *at) { return (floats)((ints)_mm512_cvtepu16_epi32(_mm256_loadu_si256((void *)at)) << 16); }
INLINE void store(number *at, floats x) { _mm256_storeu_si256((void *)at, (__m256i)_mm512_cvtneps_pbh((__m512)x)); }
INLINE floats add_product(floats sum, ints a, ints b) { return (floats)_mm512_dpbf16_ps((__m512)sum, (__m512bh)a, (__m512bh)b); }
INLINE ints packed(const floats *parts) {
    ints order = LANE * 0x10001 + (LANES << 16);
    return (ints)_mm512_permutexvar_epi16((__m512i)order, (__m512i)_mm512_cvtne2ps_pbh((__m512)parts[1], (__m512)parts[0]));
}
// Interleave the numbers of `a` and `b` into words, for the first or the second half of their numbers.
INLINE ints zipped(ints a, ints b, int half) {
    ints order = (half * LANES + LANE) * 0x10001 + (2 * LANES << 16);
    return (ints)_mm512_permutex2var_epi16((__m512i)a, (__m512i)order, (__m512i)b);
}
#else
#define PACK 1
typedef float number;
INLINE floats load(const number *at) { return *(const floats *)at; }
INLINE void store(number *at, floats x) { *(floats *)at = x; }
INLINE floats add_product(floats sum, ints a, ints b) { return sum + (floats)a * (floats)b; }
INLINE ints packed(const floats *parts) { return (ints)parts[0]; }
INLINE ints zipped(ints a, ints b, int half) { return a; }
#endif

INLINE float sum_of(floats x) {
    UNROLLED for (int step = LANES / 2; step; step /= 2) x += __builtin_shuffle(x, LANE ^ step);
    return x[0];
}

INLINE float largest_of(floats x) {
    UNROLLED for (int step = LANES / 2; step; step /= 2) x = larger(x, __builtin_shuffle(x, LANE ^ step));
    return x[0];
}

// Transpose a square of LANES vectors. For a plain loop, GCC may use gather instructions, which are far slower.
INLINE void transpose(ints *square) {
    UNROLLED for (int step = 1; step < LANES; step *= 2) UNROLLED EACH(n, LANES) if (!(n & step)) {
        ints a = square[n], b = square[n + step], order = LANE + (((LANE & step) != 0) & (LANES - step));
        square[n] = __builtin_shuffle(a, b, order), square[n + step] = __builtin_shuffle(a, b, order + step);
    }
}

// e^x for x up to 88, as 2^n e^r with |r| at most ln(2) / 2, where a short series is within a tensor's rounding.
INLINE floats exponential(floats x) {
    floats shifted = x * 1.44269504f + 12582912.f, n = shifted - 12582912.f;
    floats r = x - n * 0.693359375f + n * 2.12194440e-4f;
#if BF16
    floats series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24))));
#else
    floats series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
#endif
    return pick(x < -80, all(0), (floats)((ints)series + ((ints)shifted << 23)));
}
