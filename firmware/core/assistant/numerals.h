/* Converts JSON numerals with integer arithmetic alone, so every target gets the same bits. */
#ifndef TKM_NUMERALS_H
#define TKM_NUMERALS_H

#include "../base/base.h"

/* Writes a little-endian integer to `size` bytes, which must be zero and at least one. Returns
 * false unless the text is an integer that fits. */
bool tkm_parse_integer(const uint8_t *at, const uint8_t *end, bool is_signed, uint8_t *value,
                       size_t size);

/* Writes the 8 bytes of the nearest IEEE 754 double; a tie goes to the even one. Returns false
 * unless the text is a number, finite as a double, with no more than about 340 decimal places. */
bool tkm_parse_double(const uint8_t *at, const uint8_t *end, uint8_t *value);

#endif
