/* Looks ahead in a grammar by bytes, whether it is dormant or not, to find the text that it forces.
 *
 * Looking ahead really advances the matcher. Take a snapshot first, and restore it afterwards. */
#ifndef TKM_LOOKAHEAD_H
#define TKM_LOOKAHEAD_H

#include "tokmote/grammar.h"

#define TKM_NO_BYTE 256u

/* The bytes that a snapshot of the matcher takes just now. That is never more than the matcher and
 * its work area together. */
size_t tkm_snapshot_size(const tkm_matcher *matcher);

void tkm_snapshot_save(const tkm_matcher *matcher, uint8_t *snapshot);
void tkm_snapshot_restore(tkm_matcher *matcher, const uint8_t *snapshot);

/* How many bytes of `text` may come next. If not all, *next_byte is the lowest above the one
 * refused that might be allowed in its place, or TKM_NO_BYTE. Never advances. */
size_t tkm_lookahead_span(tkm_matcher *matcher, tkm_bytes text, uint32_t *next_byte);

/* The lowest byte above `byte` that may follow the `size` bytes of `text`, which must be allowed
 * themselves, or TKM_NO_BYTE. It overwrites text[size]. Never advances. */
uint32_t tkm_lookahead_next_byte(tkm_matcher *matcher, uint8_t *text, size_t size, uint32_t byte);

/* The token that must come next, if it cannot be spelled instead. Otherwise TKM_NO_TOKEN. */
tkm_token tkm_lookahead_sole_token(tkm_matcher *matcher);

/* Advances over the whole characters that the grammar leaves no choice about, and appends them to
 * the `size` bytes of `text`, which are the last ones accepted. Returns the new size. */
size_t tkm_lookahead_follow(tkm_matcher *matcher, uint8_t *text, size_t size, size_t capacity);

#endif
