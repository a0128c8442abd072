/* The row scan for Helium (Cortex-M55 and M85). It skips blocks of logits by their extremes, and
 * then finds the very logit a vector at a time. Only integer instructions are used, because the
 * vector float unit flushes denormals. */
#ifndef TKM_SCAN_HELIUM_H
#define TKM_SCAN_HELIUM_H

#include "../scan.h"

#if !defined(__ARM_FEATURE_MVE)
#error "this kernel needs Helium, and a float ABI other than soft: or choose another kernel"
#endif

#define FLOAT_BLOCK 64u
#define BYTE_BLOCK  128u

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
            : [blocks] "r"(blocks), [limit] "r"(limit_value), [all] "r"(0xFFFFu),                  \
              [lowest] "r"(TKM_BITS_MINUS_INFINITY >> 16)                                          \
            : "r12", "lr", "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7", "d8", "d9", "cc",       \
              "memory")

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
 * the last predicate. Lanes past the end are not loaded; they may fail, at an index past the end. */
#define FIND_LANE(load, bits, lanes, test, limit_value)                                            \
    __asm__("vdup." #bits " q1, %[limit]\n"                                                        \
            "vdup.32 q2, %[lowest]\n"                                                              \
            "1: vctp." #bits " %[left]\n"                                                          \
            "vpst\n"                                                                               \
            load " q0, [%[block]], #16\n"                                                          \
            test                                                                                   \
            "vmrs %[passing], p0\n"                                                                \
            "cmp %[passing], %[all]\n"                                                             \
            "bne 2f\n"                                                                             \
            "subs %[left], #" #lanes "\n"                                                          \
            "bhi 1b\n"                                                                             \
            "2:\n"                                                                                 \
            : [block] "+&r"(block), [left] "+&r"(left), [passing] "=&r"(passing)                   \
            : [limit] "r"(limit_value), [all] "r"(0xFFFFu), [lowest] "r"(TKM_BITS_MINUS_INFINITY)  \
            : "d0", "d1", "d2", "d3", "d4", "d5", "cc", "memory")

#define TEST_FLOATS(within_limit) "vpt" within_limit "\n vcmpt.u32 cs, q2, q0\n"
/* clang-format on */

#define VECTOR_SIZE 16u

/* Where FIND_LANE stopped, in bytes from `start`. A predicate has one bit for each byte. */
TKM_INLINE size_t offset_of(const void *start, const void *after_vector, uint32_t passing) {
    size_t loaded = (size_t)((const uint8_t *)after_vector - (const uint8_t *)start);
    return loaded - VECTOR_SIZE + (size_t)__builtin_ctz(~passing);
}

static inline size_t kernel_f32(const float *logits, size_t count, uint32_t threshold) {
    size_t at = 0;
    uint32_t passing = 0xFFFFu;
    while (at < count && passing == 0xFFFFu) {
        const float *block = logits + at;
        size_t blocks = (count - at) / FLOAT_BLOCK;
        size_t left = 0;
        if (threshold & TKM_BITS_SIGN) {
            SKIP_BLOCKS("vdup.16 q4, %[lowest]", TEST_HALVES("vmin.u16", ".u16 hi"),
                        threshold >> 16, 256);
            left = tkm_min(count - (size_t)(block - logits), FLOAT_BLOCK);
            FIND_LANE("vldrwt.u32", 32, 4, TEST_FLOATS(".u32 cs, q0, q1"), threshold);
        } else {
            SKIP_BLOCKS("vdup.16 q4, %[lowest]", TEST_HALVES("vmax.s16", ".s16 lt"),
                        threshold >> 16, 256);
            left = tkm_min(count - (size_t)(block - logits), FLOAT_BLOCK);
            FIND_LANE("vldrwt.u32", 32, 4, TEST_FLOATS(".s32 ge, q1, q0"), threshold);
        }
        at = offset_of(logits, block, passing) / sizeof *logits;
    }
    return tkm_min(at, count);
}

static inline size_t kernel_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                                  uint32_t flip) {
    const uint8_t *block = logits;
    size_t blocks = count / BYTE_BLOCK;
    size_t left = 0;
    uint32_t passing = 0;
    if (flip == TKM_SCAN_SIGNED) {
        SKIP_BLOCKS("vdup.8 q4, %[limit]", TEST_BYTES(".s8", "ge"), threshold ^ flip, 128);
        left = count - (size_t)(block - logits);
        FIND_LANE("vldrbt.u8", 8, 16, "vcmp.s8 ge, q1, q0\n", threshold ^ flip);
    } else {
        SKIP_BLOCKS("vdup.8 q4, %[limit]", TEST_BYTES(".u8", "cs"), threshold, 128);
        left = count - (size_t)(block - logits);
        FIND_LANE("vldrbt.u8", 8, 16, "vcmp.u8 cs, q1, q0\n", threshold);
    }
    return tkm_min(offset_of(logits, block, passing), count);
}

#endif
