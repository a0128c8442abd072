/* The best logits of a row so far, in a heap with the worst of them on top.
 *
 * They are compared by rank, an integer in the floats' order, which is cheap even with no FPU. */
#ifndef TKM_TOP_K_H
#define TKM_TOP_K_H

#include "../base/maths.h"
#include "stages.h"

/* Below the rank of every finite logit. */
#define TKM_RANK_OF_MINUS_INFINITY (-(int32_t)TKM_BITS_INFINITY)

/* As large as a tkm_ranked, which takes its place when the row ends. */
typedef struct tkm_contender_ {
    tkm_token token;
    int32_t rank;
    int32_t key;
} tkm_contender;

/* The two zeros have one rank. */
TKM_INLINE int32_t tkm_rank_of(float logit) {
    uint32_t bits = tkm_float_bits(logit);
    return (int32_t)(bits & TKM_BITS_SIGN ? TKM_BITS_SIGN - bits : bits);
}

TKM_INLINE float tkm_logit_of(int32_t rank) {
    return tkm_float_from_bits(rank < 0 ? TKM_BITS_SIGN - (uint32_t)rank : (uint32_t)rank);
}

/* Puts `item` in place of the one at `hole`, and then down to where it belongs. */
void tkm_top_k_sift_down(tkm_contender *heap, size_t count, size_t hole, const tkm_contender *item);

/* Makes a heap of items in any order. */
void tkm_top_k_heapify(tkm_contender *items, size_t count);

/* Sorts a heap, best first. */
void tkm_top_k_sort(tkm_contender *heap, size_t count);

#endif
