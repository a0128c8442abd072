/* The best logits of a row so far, in a min-heap: its root is the worst of them.
 *
 * They are compared by rank, an integer in the floats' order, which is cheap even with no FPU.
 * Of two equal logits, the one with the higher id is the worse. */
#ifndef TKM_TOP_K_H
#define TKM_TOP_K_H

#include "../base/maths.h"
#include "tokmote/sampler.h"

/* Below the rank of every finite logit. */
#define TKM_RANK_OF_MINUS_INFINITY (-(int32_t)TKM_BITS_INFINITY)

/* An entry of the heap, while the row streams past. logits.h says what its key is. */
typedef struct tkm_contender_ tkm_contender;

/* An entry of the finished top-k, which the later stages work on. */
typedef struct tkm_ranked_ tkm_ranked;

/* Each entry is converted in place, to one type after another. Storing the new type through this
 * union tells the compiler that the memory is reused. */
typedef union tkm_top_k_entry_ tkm_top_k_entry;

TKM_STATIC_ASSERT(sizeof(tkm_contender) == TKM_ROW_WORK_SIZE(1, 0) &&
                      sizeof(tkm_ranked) == TKM_ROW_WORK_SIZE(1, 0) &&
                      sizeof(tkm_candidate) == TKM_ROW_WORK_SIZE(1, 0),
                  top_k_entries_fit);

/* +0 and -0 have the same rank. */
TKM_INLINE int32_t tkm_rank_of(float logit) {
    uint32_t bits = tkm_float_bits(logit);
    return (int32_t)(bits & TKM_BITS_SIGN ? TKM_BITS_SIGN - bits : bits);
}

TKM_INLINE float tkm_logit_of(int32_t rank) {
    return tkm_float_from_bits(rank < 0 ? TKM_BITS_SIGN - (uint32_t)rank : (uint32_t)rank);
}

/* Replaces heap[hole] with `item`, and moves that down to where it belongs. */
void tkm_top_k_sift_down(tkm_contender *heap, size_t count, size_t hole, const tkm_contender *item);

/* Makes a heap of items in any order. */
void tkm_top_k_heapify(tkm_contender *items, size_t count);

/* Sorts a heap, best first. */
void tkm_top_k_sort(tkm_contender *heap, size_t count);

#endif
