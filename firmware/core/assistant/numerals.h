/* Converts JSON numerals with integer arithmetic alone, so every target gets the same bits. */
#ifndef TKM_NUMERALS_H
#define TKM_NUMERALS_H

#include "../base/base.h"
#include "tokmote/vocab.h"

/* Writes a little-endian integer to `size` bytes, which must be zero and at least one. Returns
 * false unless `text` is an integer that fits. */
bool tkm_parse_integer(tkm_bytes text, bool is_signed, uint8_t *value, size_t size);

/* Writes the 8 bytes of the nearest IEEE 754 double; a tie goes to the even one. Returns false
 * unless `text` is a number, finite as a double, with no more than about 340 decimal places. */
bool tkm_parse_double(tkm_bytes text, uint8_t *value);

#endif
