#include "compact.h"

tkm_bytes tkm_compact_piece(const tkm_vocab *vocab, tkm_token token) {
    const tkm_piece_place place = tkm_piece_place_of(&vocab->index.compact.places, token);
    return (tkm_bytes){vocab->text + place.start, place.size};
}

TKM_INLINE bool sorts_before(const tkm_vocab *vocab, tkm_token token, const uint8_t *text,
                             size_t size) {
    const tkm_piece_place place = tkm_piece_place_of(&vocab->index.compact.places, token);
    const uint8_t *piece = vocab->text + place.start;
    for (const uint8_t *end = text + tkm_min(size, place.size); text != end; text++, piece++) {
        if (*piece != *text) {
            return *piece < *text;
        }
    }
    return place.size < size;
}

uint32_t tkm_compact_find(const tkm_vocab *vocab, const uint8_t *text, size_t size) {
    const tkm_packed_ *sorted = &vocab->sorted;
    uint32_t index = 0;
    for (uint32_t end = sorted->count; index < end;) {
        const uint32_t middle = (index + end) / 2;
        if (sorts_before(vocab, tkm_packed_at(sorted, middle), text, size)) {
            index = middle + 1;
        } else {
            end = middle;
        }
    }
    /* Tokens can share a piece, as a letter and its byte token do. Text encodes to one at most. */
    for (; index < sorted->count; index++) {
        const tkm_token token = tkm_packed_at(sorted, index);
        const tkm_bytes piece = tkm_compact_piece(vocab, token);
        if (piece.size != size || memcmp(piece.data, text, size) != 0) {
            break;
        }
        const uint32_t role = tkm_range_value(&vocab->index.compact.roles, TKM_ROLE_BITS, token);
        if (role != TKM_ROLE_NONE) {
            return token << TKM_SLOT_ID_SHIFT |
                   (role == TKM_ROLE_MERGEABLE ? TKM_SLOT_MERGEABLE : 0);
        }
    }
    return TKM_NO_SLOT;
}
