/* The row scan for Thumb-2 (Cortex-M3 and up). One load fetches eight words, and a chain of
 * conditional compares tests them all with one branch. With the DSP extension (Cortex-M4 and up),
 * two instructions test four bytes, and three test two halves. r7 and r9 are left alone, as a build
 * may reserve them. */
#ifndef TKM_SCAN_THUMB2_H
#define TKM_SCAN_THUMB2_H

#include "scan_portable.h"

#if !defined(__thumb2__)
#error "this kernel needs Thumb-2, as a Cortex-M3 and up have: choose the portable one"
#endif

#define BLOCK_SIZE 32u

/* clang-format off */
/* Leaves for label 2 unless `compare`, of every loaded word, sets the condition `pass`. */
#define REQUIRE_ALL(compare, pass, fail)                                                           \
    compare("", "r2") "itttt " pass "\n"                                                           \
    compare(pass, "r3") compare(pass, "r4") compare(pass, "r5") compare(pass, "r6")                \
    "ittt " pass "\n"                                                                              \
    compare(pass, "r8") compare(pass, "r10") compare(pass, "r11")                                  \
    "b" fail " 2f\n"

/* Comparisons. Adding 0x800000 sets the same flags as subtracting the bits of -infinity. */
#define WITH_LIMIT(condition, word)     "cmp" condition " " word ", %[limit]\n"
#define WITH_LOWEST(condition, word)    "cmn" condition " " word ", #0x800000\n"
#define WITHOUT_SIGN(condition, word)   "cmp" condition " %[limit], " word ", lsl #1\n"

/* Advances `block` to the first group of eight words that `tests` leave, or to `end`. So few
 * registers are left that GCC can fail to find them, so each operand is given its own.
 * `tests` find `spare_value` in lr, and may overwrite it. */
#define SKIP_BLOCKS(tests, limit_value, spare_value)                                               \
    do {                                                                                           \
        register const void *r0 __asm__("r0") = block;                                             \
        register const void *r1 __asm__("r1") = end;                                               \
        register uint32_t r12 __asm__("r12") = (limit_value);                                      \
        register uint32_t lr __asm__("lr") = (spare_value);                                        \
        __asm__("1: ldmia %[block]!, {r2-r6, r8, r10, r11}\n"                                      \
                tests                                                                              \
                "cmp %[block], %[end]\n"                                                           \
                "bne 1b\n"                                                                         \
                "b 3f\n"                                                                           \
                "2: sub %[block], %[block], #32\n"                                                 \
                "3:\n"                                                                             \
                : [block] "+r"(r0), "+r"(lr)                                                       \
                : [end] "r"(r1), [limit] "r"(r12)                                                  \
                : "r2", "r3", "r4", "r5", "r6", "r8", "r10", "r11", "cc", "memory");               \
        block = r0;                                                                                \
    } while (0)

#define NO_NEGATIVE_NAN REQUIRE_ALL(WITH_LOWEST, "ls", "hi")

/* Each `subtract` only sets flags, by which r2 keeps the highest byte of each lane. */
#define KEEP_HIGHER(subtract, word) subtract " r3, r2, " word "\n sel r2, r2, " word "\n"
#define REQUIRE_BYTES(subtract)                                                                    \
    subtract " lr, r2, r3\n sel r2, r2, r3\n"                                                      \
    KEEP_HIGHER(subtract, "r4") KEEP_HIGHER(subtract, "r5") KEEP_HIGHER(subtract, "r6")            \
    KEEP_HIGHER(subtract, "r8") KEEP_HIGHER(subtract, "r10") KEEP_HIGHER(subtract, "r11")          \
    KEEP_HIGHER(subtract, "%[limit]")                                                              \
    "cmp r2, %[limit]\n"                                                                           \
    "bne 2f\n"

/* A saturating subtraction leaves 0 in each half that is within the limit. lr holds the flip. */
#define EXCESS(word)     "eor " word ", lr\n uqsub16 " word ", " word ", %[limit]\n"
#define ADD_EXCESS(word) EXCESS(word) "orrs r2, " word "\n"
#define REQUIRE_HALVES                                                                             \
    EXCESS("r2") ADD_EXCESS("r3") ADD_EXCESS("r4") ADD_EXCESS("r5") ADD_EXCESS("r6")               \
    ADD_EXCESS("r8") ADD_EXCESS("r10") ADD_EXCESS("r11")                                           \
    "bne 2f\n"
/* clang-format on */

static inline size_t kernel_f32(const float *logits, size_t count, uint32_t threshold) {
    const float *block = logits;
    const float *end = logits + (count - count % (BLOCK_SIZE / sizeof *logits));
    /* While every logit is no further from zero than the threshold is, one compare settles both
     * tests. */
    if (block != end && !(threshold & TKM_BITS_SIGN)) {
        SKIP_BLOCKS(REQUIRE_ALL(WITHOUT_SIGN, "hs", "lo"), threshold << 1, 0);
    }
    if (block != end && !(threshold & TKM_BITS_SIGN)) {
        SKIP_BLOCKS(REQUIRE_ALL(WITH_LIMIT, "le", "gt") NO_NEGATIVE_NAN, threshold, 0);
    } else if (block != end) {
        SKIP_BLOCKS(REQUIRE_ALL(WITH_LIMIT, "hs", "lo") NO_NEGATIVE_NAN, threshold, 0);
    }
    return tkm_scan_singly(logits, (size_t)(block - logits), count, threshold);
}

static inline size_t kernel_i32(const int32_t *logits, size_t count, int32_t threshold) {
    const int32_t *block = logits;
    const int32_t *end = logits + (count - count % (BLOCK_SIZE / sizeof *logits));
    if (block != end) {
        SKIP_BLOCKS(REQUIRE_ALL(WITH_LIMIT, "le", "gt"), (uint32_t)threshold, 0);
    }
    return tkm_scan_i32_singly(logits, (size_t)(block - logits), count, threshold);
}

#if defined(__ARM_FEATURE_SIMD32)

#define EACH_BYTE 0x01010101u
#define EACH_HALF 0x00010001u

/* By how much each of the four bytes at `word`, once flipped, is above its limit. */
TKM_INLINE uint32_t excess_at(const uint8_t *word, uint32_t limits, uint32_t flips) {
    uint32_t bytes = 0;
    __builtin_memcpy(&bytes, __builtin_assume_aligned(word, 4), sizeof bytes);
    __asm__("uqsub8 %0, %1, %2" : "=r"(bytes) : "r"(bytes ^ flips), "r"(limits));
    return bytes;
}

/* Goes by bytes up to a word boundary, then by blocks, by words, and by bytes again. */
static inline size_t kernel_bytes(const uint8_t *logits, size_t count, uint32_t threshold,
                                  uint32_t flip) {
    const uint8_t *block = logits;
    const uint8_t *last = logits + count;
    for (; (uintptr_t)block % 4 != 0; block++) {
        if (block == last || (*block ^ flip) > threshold) {
            return (size_t)(block - logits);
        }
    }
    const uint8_t *end = last - (size_t)(last - block) % BLOCK_SIZE;
    if (block != end && flip == TKM_SCAN_SIGNED) {
        SKIP_BLOCKS(REQUIRE_BYTES("ssub8"), (threshold ^ flip) * EACH_BYTE, 0);
    } else if (block != end) {
        SKIP_BLOCKS(REQUIRE_BYTES("usub8"), threshold * EACH_BYTE, 0);
    }
    for (end = last - (uintptr_t)last % 4; block != end; block += 4) {
        uint32_t excess = excess_at(block, threshold * EACH_BYTE, flip * EACH_BYTE);
        if (excess != 0) {
            return (size_t)(block - logits) + (size_t)__builtin_ctz(excess) / 8;
        }
    }
    return tkm_scan_bytes_singly(logits, (size_t)(block - logits), count, threshold, flip);
}

static inline size_t kernel_halves(const void *logits, size_t count, uint32_t threshold,
                                   uint32_t flip) {
    const uint8_t *start = logits;
    size_t at = (uintptr_t)logits / 2 % 2; /* the first on a word boundary */
    if (at > count || (at > 0 && (tkm_half_at(logits, 0) ^ flip) > threshold)) {
        return 0;
    }
    const uint8_t *block = start + 2 * at;
    const uint8_t *end = block + 2 * (count - at) / BLOCK_SIZE * BLOCK_SIZE;
    if (block != end) {
        SKIP_BLOCKS(REQUIRE_HALVES, threshold * EACH_HALF, flip * EACH_HALF);
    }
    return tkm_scan_halves_singly(logits, (size_t)(block - start) / 2, count, threshold, flip);
}

#else
#define kernel_bytes  portable_bytes
#define kernel_halves portable_halves
#endif

#endif
