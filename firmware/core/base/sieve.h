/* A sieve is a coarse bitmap of the ids that a mask allows, for when they are too many to list.
 * Each bit stands for a cell of 2^shift ids. If it is clear, all of those are forbidden.
 *
 * It takes the memory of the list that overflowed. Only the high half of each word has bits, so
 * that the list can become a sieve in place. */
#ifndef TKM_SIEVE_H
#define TKM_SIEVE_H

#include "base.h"

/* What a turn's own list_few() returns for a sieve, with the shift as its count. It is outside
 * tkm_status, because no user's mask returns it and no user sees it. */
#define TKM_SIEVED ((tkm_status)63)

/* A sieve only saves time, so the smallest build does without. */
#define TKM_HAS_SIEVES (!TOKMOTE_GREEDY_ONLY)

#define TKM_CELLS_PER_WORD 16u

TKM_INLINE void tkm_sieve_open_cell(uint32_t *sieve, uint32_t cell) {
    sieve[cell / TKM_CELLS_PER_WORD] |= 0x10000u << (cell % TKM_CELLS_PER_WORD);
}

/* The first id from `id` up that may be allowed, or `end` if none below that is. */
TKM_INLINE tkm_token tkm_sieve_next(const uint32_t *sieve, size_t shift, tkm_token id,
                                    tkm_token end) {
    while (id < end) {
        uint32_t cell = id >> shift;
        uint32_t bits = sieve[cell / TKM_CELLS_PER_WORD] >> (16 + cell % TKM_CELLS_PER_WORD);
        if (bits & 1) {
            return id;
        }
        id = ((bits == 0 ? cell | (TKM_CELLS_PER_WORD - 1) : cell) + 1) << shift;
    }
    return end;
}

#endif
