/* The row scan for Helium (Cortex-M55 and M85). It skips blocks of floats or bytes by their
 * extremes, and finds the very logit a vector at a time. Only integer instructions are used,
 * because the vector float unit flushes denormals. */
#ifndef TKM_SCAN_HELIUM_H
#define TKM_SCAN_HELIUM_H

#include "../scan.h"

#if !defined(__ARM_FEATURE_MVE)
#error "this kernel needs Helium, and a float ABI other than soft: or choose another kernel"
#endif

/* The assembly overwrites the predicate register, which a user's own Helium code may hold after
 * link-time optimization. Clang has no name for it, but saves it around a call. */
#if defined(__clang__)
#define KERNEL_STATIC TKM_OUTLINE
#define CLOBBERS      "cc", "memory"
#else
#define KERNEL_STATIC static inline
#define CLOBBERS      "p0", "cc", "memory"
#endif

#define FLOAT_BLOCK 64u
#define BYTE_BLOCK  128u
#define ALL_LANES   0xFFFFu

/* clang-format off */
/* Advances `block` over `blocks` of them, or to the first for which `test` clears a lane.
 * `q4` fills that register for the test. */
#define SKIP_BLOCKS(q4, test, limit_value, block_size)                                             \
    __asm__(q4 "\n"                                                                                \
            "wls lr, %[blocks], 3f\n"                                                              \
            "1:\n"                                                                                 \
            test                                                                                   \
            "vmrs r12, p0\n"                                                                       \
            "cmp r12, %[all]\n"                                                                    \
            "bne 2f\n"                                                                             \
            "le lr, 1b\n"                                                                          \
            "b 3f\n"                                                                               \
            "2: sub %[block], %[block], #" #block_size "\n"                                        \
            "3:\n"                                                                                 \
            : [block] "+&r"(block)                                                                 \
            : [blocks] "r"(blocks), [limit] "r"(limit_value), [all] "r"(ALL_LANES),                \
              [lowest] "r"(TKM_BITS_MINUS_INFINITY >> 16)                                          \
            : "r12", "lr", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", CLOBBERS)

/* The high halves of eight floats, which hold their signs and exponents, land in `high`. */
#define LOAD_HALVES(low, high)                                                                     \
    "vld20.16 {" low ", " high "}, [%[block]]\n"                                                   \
    "vld21.16 {" low ", " high "}, [%[block]]!\n"

/* A half equal to that of the threshold or of -infinity also fails, and goes to the exact test. */
#define TEST_HALVES(nearer, short_of_limit)                                                        \
    LOAD_HALVES("q2", "q3")                                                                        \
    LOAD_HALVES("q0", "q1")                                                                        \
    nearer " q2, q3, q1\n"                                                                         \
    "vmax.u16 q3, q3, q1\n"                                                                        \
    ".rept 6\n"                                                                                    \
    LOAD_HALVES("q0", "q1")                                                                        \
    nearer " q2, q2, q1\n"                                                                         \
    "vmax.u16 q3, q3, q1\n"                                                                        \
    ".endr\n"                                                                                      \
    "vpt" short_of_limit ", q2, %[limit]\n"                                                        \
    "vcmpt.u16 hi, q4, q3\n"

#define TEST_BYTES(type, at_least)                                                                 \
    "vldrb.u8 q0, [%[block]], #16\n"                                                               \
    ".rept 7\n"                                                                                    \
    "vldrb.u8 q1, [%[block]], #16\n"                                                               \
    "vmax" type " q0, q0, q1\n"                                                                    \
    ".endr\n"                                                                                      \
    "vcmp" type " " at_least ", q4, q0\n"

/* Loads vectors until `test` of q0 clears a lane or `left` logits are done, and sets `passing` to
 * the last predicate. Lanes past the end are not loaded, and may fail: callers clamp the index. */
#define FIND_LANE(load, bits, test, limit_value, q2_value)                                         \
    __asm__("vdup." #bits " q1, %[limit]\n"                                                        \
            "vdup." #bits " q2, %[other]\n"                                                        \
            "wlstp." #bits " lr, %[left], 2f\n"                                                    \
            "1:" load " q0, [%[block]], #16\n"                                                     \
            test                                                                                   \
            "vmrs %[passing], p0\n"                                                                \
            "cmp %[passing], %[all]\n"                                                             \
            "bne 2f\n"                                                                             \
            "letp lr, 1b\n"                                                                        \
            "2: lctp\n"                                                                            \
            : [block] "+&r"(block), [passing] "+&r"(passing)                                       \
            : [left] "r"(left), [limit] "r"(limit_value), [all] "r"(ALL_LANES),                    \
              [other] "r"(q2_value)                                                                \
            : "lr", "d0", "d1", "d2", "d3", "d4", "d5", CLOBBERS)

#define TEST_FLOATS(within_limit) "vpt" within_limit "\n vcmpt.u32 cs, q2, q0\n"
/* clang-format on */

#define VECTOR_SIZE 16u

/* Where FIND_LANE stopped, in bytes from `start`. A predicate has one bit for each byte. */
TKM_INLINE size_t offset_of(const void *start, const void *after_vector, uint32_t passing) {
    size_t loaded = (size_t)((const uint8_t *)after_vector - (const uint8_t *)start);
    return loaded - VECTOR_SIZE + (size_t)__builtin_ctz(~passing);
}

KERNEL_STATIC size_t kernel_f32(const float *logits, size_t count, uint32_t threshold) {
    const float *block = logits;
    const float *end = logits + count;
    uint32_t passing = ALL_LANES;
    do {
        size_t blocks = (size_t)(end - block) / FLOAT_BLOCK;
        size_t left = 0;
        if (threshold & TKM_BITS_SIGN) {
            SKIP_BLOCKS("vdup.16 q4, %[lowest]", TEST_HALVES("vmin.u16", ".u16 hi"),
                        threshold >> 16, 256);
            left = tkm_min((size_t)(end - block), FLOAT_BLOCK);
            FIND_LANE("vldrw.u32", 32, TEST_FLOATS(".u32 cs, q0, q1"), threshold,
                      TKM_BITS_MINUS_INFINITY);
        } else {
            SKIP_BLOCKS("vdup.16 q4, %[lowest]", TEST_HALVES("vmax.s16", ".s16 lt"),
                        threshold >> 16, 256);
            left = tkm_min((size_t)(end - block), FLOAT_BLOCK);
            FIND_LANE("vldrw.u32", 32, TEST_FLOATS(".s32 ge, q1, q0"), threshold,
                      TKM_BITS_MINUS_INFINITY);
        }
    } while (passing == ALL_LANES && block < end);
    return tkm_min(offset_of(logits, block, passing) / sizeof *logits, count);
}

KERNEL_STATIC size_t kernel_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                                  uint32_t flip) {
    const uint8_t *block = logits;
    size_t blocks = count / BYTE_BLOCK;
    size_t left = 0;
    uint32_t passing = ALL_LANES;
    if (flip == TKM_SCAN_SIGNED) {
        SKIP_BLOCKS("vdup.8 q4, %[limit]", TEST_BYTES(".s8", "ge"), threshold ^ flip, 128);
        left = count - (size_t)(block - logits);
        FIND_LANE("vldrb.u8", 8, "vcmp.s8 ge, q1, q0\n", threshold ^ flip, 0);
    } else {
        SKIP_BLOCKS("vdup.8 q4, %[limit]", TEST_BYTES(".u8", "cs"), threshold, 128);
        left = count - (size_t)(block - logits);
        FIND_LANE("vldrb.u8", 8, "vcmp.u8 cs, q1, q0\n", threshold, 0);
    }
    return tkm_min(offset_of(logits, block, passing), count);
}

KERNEL_STATIC size_t kernel_halves(const void *logits, size_t count, uint32_t threshold,
                                   uint32_t flip) {
    const void *block = logits;
    size_t left = count;
    uint32_t passing = ALL_LANES;
    FIND_LANE("vldrh.u16", 16, "veor q0, q0, q2\n vcmp.u16 cs, q1, q0\n", threshold, flip);
    return tkm_min(offset_of(logits, block, passing) / 2, count);
}

KERNEL_STATIC size_t kernel_i32(const int32_t *logits, size_t count, int32_t threshold) {
    const int32_t *block = logits;
    size_t left = count;
    uint32_t passing = ALL_LANES;
    FIND_LANE("vldrw.u32", 32, "vcmp.s32 ge, q1, q0\n", threshold, 0);
    return tkm_min(offset_of(logits, block, passing) / sizeof *logits, count);
}

#endif
