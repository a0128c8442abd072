/* Reads the tables that only a compact image has, which `tokmote pack --compact` writes.
 *
 * Its pieces overlap in one pool of text, and it has no hash index: a piece is found by a binary
 * search of the sorted order. lookup.c calls these, so other parts need not know the layout. */
#ifndef TKM_COMPACT_H
#define TKM_COMPACT_H

#include "lookup.h"

/* 0 leaves this reader out, as an export does if its vocabulary is not compact. */
#ifndef TOKMOTE_COMPACT
#define TOKMOTE_COMPACT 1
#endif

/* A token's place is `start << TKM_PIECE_SIZE_BITS | size`. With the size TKM_PIECE_LONG, `start`
 * is instead the index of two more entries, which hold the real start and size. */
#define TKM_PIECE_SIZE_BITS 4u
#define TKM_PIECE_LONG      ((1u << TKM_PIECE_SIZE_BITS) - 1)

/* A token's role in encoding, which the other layout keeps in its hash slots. */
enum {
    TKM_ROLE_NONE,  /* text never encodes to it */
    TKM_ROLE_WHOLE, /* text can, but merging does not form it */
    TKM_ROLE_MERGEABLE,
    TKM_ROLE_COUNT
};

#define TKM_ROLE_BITS 2u

typedef struct {
    uint32_t start, size;
} tkm_piece_place;

TKM_INLINE bool tkm_is_compact(const tkm_vocab *vocab) {
    return TOKMOTE_COMPACT && vocab->pieces.bases == NULL;
}

/* Where the piece of `token` lies in the pool. */
TKM_INLINE tkm_piece_place tkm_piece_place_of(const tkm_packed_ *places, tkm_token token) {
    uint32_t entry = tkm_packed_at(places, token);
    tkm_piece_place place = {entry >> TKM_PIECE_SIZE_BITS, entry & TKM_PIECE_LONG};
    if (place.size == TKM_PIECE_LONG) {
        place.size = tkm_packed_at(places, place.start + 1);
        place.start = tkm_packed_at(places, place.start);
    }
    return place;
}

/* As tkm_vocab_piece(), for an id in the vocabulary. */
tkm_bytes tkm_compact_piece(const tkm_vocab *vocab, tkm_token token);

/* As tkm_vocab_find(), for a text that is no longer than the longest piece. */
uint32_t tkm_compact_find(const tkm_vocab *vocab, const uint8_t *text, size_t size);

#endif
