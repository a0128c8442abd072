#include "lookup.h"

#include "compact.h"

#define FNV_BASIS 0x811C9DC5u
#define FNV_PRIME 0x01000193u
#define SPREAD    0x9E3779B1u

/* The index of the range that holds `key`. The first range starts at 0. */
static size_t range_index(const tkm_words_ *ranges, uint32_t bits, uint32_t key) {
    uint32_t last_entry = key << bits | ((1u << bits) - 1);
    return tkm_count_below(ranges->words + 1, ranges->count - 1, last_entry);
}

uint32_t tkm_range_value(const tkm_words_ *ranges, uint32_t bits, uint32_t key) {
    return ranges->words[range_index(ranges, bits, key)] & ((1u << bits) - 1);
}

uint32_t tkm_vocab_attributes(const tkm_vocab *vocab, tkm_token token) {
    if (token >= vocab->size) {
        return 0;
    }
    /* In a SentencePiece vocabulary, nearly every token is in the last run. */
    uint32_t last = vocab->attributes.words[vocab->attributes.count - 1];
    if (token >= last >> TKM_ATTRIBUTE_BITS) {
        return last & ((1u << TKM_ATTRIBUTE_BITS) - 1);
    }
    return tkm_range_value(&vocab->attributes, TKM_ATTRIBUTE_BITS, token);
}

tkm_token tkm_vocab_next_end(const tkm_vocab *vocab, tkm_token first) {
    const tkm_words_ *runs = &vocab->attributes;
    if (first >= vocab->size) {
        return TKM_NO_TOKEN;
    }
    for (size_t i = range_index(runs, TKM_ATTRIBUTE_BITS, first); i < runs->count; i++) {
        if (runs->words[i] & TKM_ATTR_END) {
            tkm_token start = runs->words[i] >> TKM_ATTRIBUTE_BITS;
            return start > first ? start : first;
        }
    }
    return TKM_NO_TOKEN;
}

/* Not for a compact image. */
TKM_INLINE tkm_bytes piece_of(const tkm_vocab *vocab, tkm_token token) {
    uint32_t start = tkm_span_start(&vocab->pieces, token);
    return (tkm_bytes){vocab->text + start, tkm_span_start(&vocab->pieces, token + 1) - start};
}

tkm_bytes tkm_vocab_piece(const tkm_vocab *vocab, tkm_token token) {
    if (token < vocab->pieces.count) {
        return piece_of(vocab, token);
    }
    return TOKMOTE_COMPACT && token < vocab->size ? tkm_compact_piece(vocab, token)
                                                  : (tkm_bytes){vocab->text, 0};
}

/* Pieces are so short that a call to memcmp() would cost more than the comparison. */
TKM_INLINE bool are_equal(const uint8_t *left, const uint8_t *right, size_t size) {
    while (size > 0 && left[size - 1] == right[size - 1]) {
        size--;
    }
    return size == 0;
}

TKM_INLINE bool starts_with(tkm_bytes text, tkm_bytes prefix) {
    return text.size >= prefix.size && are_equal(text.data, prefix.data, prefix.size);
}

/* Maps a hash to an index below `count`, without a division. */
TKM_INLINE uint32_t scale(uint32_t hash, uint32_t count) {
    return (uint32_t)((uint64_t)hash * count >> 32);
}

/* A perfect hash, by hash and displace: the text's hash picks a bucket, whose displacement (its
 * "pilot") leads to the only slot that can hold the text. */
uint32_t tkm_vocab_find(const tkm_vocab *vocab, const uint8_t *text, size_t size) {
    if (size > vocab->longest_piece) {
        return TKM_NO_SLOT;
    }
    if (tkm_is_compact(vocab)) {
        return tkm_compact_find(vocab, text, size);
    }
    uint32_t last = FNV_BASIS, total = 0;
    const uint8_t *byte = text;
    do {
        last = (last ^ *byte) * FNV_PRIME;
        total += last;
    } while (++byte != text + size);
    total *= SPREAD;
    uint32_t pilot =
        vocab->index.hash.pilots.data[scale(total, (uint32_t)vocab->index.hash.pilots.size)];
    uint32_t index = scale((last ^ total * pilot) * SPREAD, vocab->index.hash.slots.count);
    uint32_t slot = tkm_packed_at(&vocab->index.hash.slots, index);
    if ((slot ^ last) % (1u << TKM_SLOT_HASH_BITS) != 0) {
        return TKM_NO_SLOT;
    }
    tkm_bytes piece = piece_of(vocab, slot >> TKM_SLOT_ID_SHIFT);
    return piece.size == size && are_equal(piece.data, text, size) ? slot : TKM_NO_SLOT;
}

static bool is_skipped(const tkm_vocab *vocab, const tkm_packed_ *order, uint32_t index,
                       tkm_bytes prefix, uint32_t byte) {
    if (index >= order->count) {
        return false;
    }
    tkm_token token = tkm_packed_at(order, index);
    tkm_bytes piece =
        tkm_is_compact(vocab) ? tkm_compact_piece(vocab, token) : piece_of(vocab, token);
    return starts_with(piece, prefix) &&
           (piece.size == prefix.size || piece.data[prefix.size] < byte);
}

/* An exponential search, so that a short skip costs little. */
uint32_t tkm_order_seek(const tkm_vocab *vocab, const tkm_packed_ *order, uint32_t from,
                        tkm_bytes prefix, uint32_t byte) {
    uint32_t stride = 1;
    while (is_skipped(vocab, order, from + stride - 1, prefix, byte)) {
        from += stride;
        stride *= 2;
    }
    while ((stride /= 2) > 0) {
        if (is_skipped(vocab, order, from + stride - 1, prefix, byte)) {
            from += stride;
        }
    }
    return from;
}

tkm_match tkm_order_longest(const tkm_vocab *vocab, const tkm_packed_ *order, tkm_bytes text,
                            uint32_t excluded) {
    tkm_match match = {TKM_NO_TOKEN, 0, false};
    uint32_t index = 0;
    for (tkm_bytes prefix = {text.data, 0};;) {
        bool ran_out = prefix.size == text.size;
        index = tkm_order_seek(vocab, order, index, prefix, ran_out ? 0 : text.data[prefix.size]);
        if (index == order->count) {
            return match;
        }
        tkm_token token = tkm_packed_at(order, index);
        tkm_bytes piece = tkm_vocab_piece(vocab, token);
        if (ran_out) {
            match.open = starts_with(piece, prefix);
            return match;
        }
        prefix.size++;
        if (!starts_with(piece, prefix)) {
            return match;
        }
        if (piece.size == prefix.size && !(tkm_vocab_attributes(vocab, token) & excluded)) {
            match.token = token;
            match.size = piece.size;
        }
    }
}
