/* Finds special tokens in raw text.
 *
 * llama.cpp cuts them out longest first across the whole input, not left to right, so a match
 * counts only if no longer match that overlaps it does. That needs bounded look-ahead, which the
 * image records as its special window. */
#ifndef TKM_SPECIALS_H
#define TKM_SPECIALS_H

#include "../vocab/lookup.h"

/* A quick filter: false if no special token starts with `first`, which is ASCII, and then
 * `second`. `leads` has a word for each first byte, with a bit for each group of second bytes. */
TKM_INLINE bool tkm_special_may_start(const uint32_t *leads, uint8_t first, uint8_t second) {
    return (leads[first] >> (second / 4 % 32)) & 1;
}

/* The special token that is cut out at the start of `text`, if any. `final` says that nothing after
 * `text` matters. A result that is `open` is undecided: call again with more text. */
tkm_match tkm_special_at(const tkm_vocab *vocab, tkm_bytes text, bool final, uint32_t excluded);

#endif
