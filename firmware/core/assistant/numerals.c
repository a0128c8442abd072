#include "numerals.h"

#define BIGNUM_SIZE 144u /* bytes: enough for 17 digits of the smallest double, times 10^340 */

#define DOUBLE_SIZE   8u
#define EXPONENT_BIAS 1074u /* of the mantissa's last bit */

/* The offset of a double's top 16 bits: its sign, its exponent, and 4 bits of its mantissa. */
#define TOP_HALF     6u
#define LEADING_BIT  0x10u /* the mantissa's implicit 1, within those bits */
#define INFINITY_TOP 0x7FF0u

/* The exact value of a numeral, as two little-endian integers of `size` bytes. */
typedef struct {
    const uint8_t *at, *end; /* its text that is still unread */
    size_t size;
    bool failed; /* it is malformed, or too long */
    uint8_t numerator[BIGNUM_SIZE];
    uint8_t denominator[BIGNUM_SIZE];
} fraction;

/* number = number * factor + carry. Returns what is carried out of its last byte. */
static uint32_t multiply_add(uint8_t *number, size_t size, uint32_t factor, uint32_t carry) {
    for (size_t i = 0; i < size; i++) {
        carry += number[i] * factor;
        number[i] = (uint8_t)carry;
        carry >>= 8;
    }
    return carry;
}

bool tkm_parse_integer(const uint8_t *at, const uint8_t *end, bool is_signed, uint8_t *value,
                       size_t size) {
    bool is_negative = at < end && *at == '-';
    at += is_negative;
    if (at == end) {
        return false;
    }
    for (; at < end; at++) {
        uint32_t digit = (uint32_t)*at - '0';
        if (digit >= 10 || multiply_add(value, size, 10, digit) != 0) {
            return false;
        }
    }
    if (is_negative) {
        for (size_t i = 0; i < size; i++) {
            value[i] = (uint8_t)~value[i];
        }
        is_negative = multiply_add(value, size, 1, 1) == 0; /* only -0 carries */
    }
    return is_signed ? is_negative == (value[size - 1] >= 0x80) : !is_negative;
}

/* Changes the numerator or the denominator, and grows both if it must. */
static void scale(fraction *exact, uint8_t *part, uint32_t factor, uint32_t addend) {
    uint32_t carry = multiply_add(part, exact->size, factor, addend);
    if (carry != 0 && exact->size == BIGNUM_SIZE) {
        exact->failed = true;
    } else if (carry != 0) {
        part[exact->size++] = (uint8_t)carry;
    }
}

static bool take(fraction *exact, uint32_t wanted) {
    bool is_next = exact->at < exact->end && *exact->at == wanted;
    exact->at += is_next;
    return is_next;
}

/* Appends a run of digits to the numerator, which must not be empty. */
static void take_digits(fraction *exact, uint32_t denominator_factor) {
    const uint8_t *start = exact->at;
    for (; exact->at < exact->end && (uint32_t)*exact->at - '0' < 10; exact->at++) {
        scale(exact, exact->numerator, 10, (uint32_t)*exact->at - '0');
        scale(exact, exact->denominator, denominator_factor, 0);
    }
    exact->failed |= exact->at == start;
}

static void read_fraction(fraction *exact) {
    if (!take(exact, '0')) {
        take_digits(exact, 1);
    }
    if (take(exact, '.')) {
        take_digits(exact, 10);
    }
    if (!take(exact, 'e') && !take(exact, 'E')) {
        exact->failed |= exact->at != exact->end;
        return;
    }
    uint8_t *part = take(exact, '+') || !take(exact, '-') ? exact->numerator : exact->denominator;
    uint8_t power[2] = {0, 0};
    exact->failed |=
        take(exact, '-') || !tkm_parse_integer(exact->at, exact->end, false, power, sizeof power);
    for (int left = power[0] | power[1] << 8; left > 0 && !exact->failed; left--) {
        scale(exact, part, 10, 0);
    }
}

/* Returns the sign of the fraction less 1. If `keep` is set, that difference replaces it. */
static int less_one(fraction *exact, bool keep) {
    uint32_t borrow = 0;
    uint8_t any_bits = 0;
    for (size_t i = 0; i < exact->size; i++) {
        uint32_t difference = (uint32_t)exact->numerator[i] - exact->denominator[i] - borrow;
        if (keep) {
            exact->numerator[i] = (uint8_t)difference;
        }
        any_bits |= (uint8_t)difference;
        borrow = difference >> 31;
    }
    return borrow != 0 ? -1 : any_bits != 0;
}

/* Binary long division into `mantissa`, which starts as 0. Throughout, the value is
 * (mantissa + fraction) * 2^(exponent - 1074). Returns the exponent. */
static uint32_t divide(fraction *exact, uint8_t *mantissa) {
    uint32_t exponent = EXPONENT_BIAS;
    for (; less_one(exact, false) >= 0 && !exact->failed; exponent++) {
        scale(exact, exact->denominator, 2, 0);
    }
    for (;; exponent--) {
        scale(exact, exact->numerator, 2, 0);
        int next_bit = less_one(exact, false); /* 0 for a 1 that only zeros follow */
        if (mantissa[TOP_HALF] >= LEADING_BIT || exponent == 0) {
            multiply_add(mantissa, DOUBLE_SIZE, 1, next_bit + (mantissa[0] & 1) > 0);
            return exponent;
        }
        less_one(exact, next_bit >= 0);
        multiply_add(mantissa, DOUBLE_SIZE, 2, next_bit >= 0);
    }
}

bool tkm_parse_double(const uint8_t *at, const uint8_t *end, uint8_t *value) {
    fraction exact;
    memset(&exact, 0, sizeof exact);
    exact.at = at;
    exact.end = end;
    exact.size = 1;
    exact.denominator[0] = 1;
    bool is_negative = take(&exact, '-');
    read_fraction(&exact);
    if (exact.failed) {
        return false;
    }
    memset(value, 0, DOUBLE_SIZE);
    /* The mantissa's leading bit, and any carry from rounding, add to the exponent's field. */
    uint32_t top = divide(&exact, value) * LEADING_BIT;
    top += value[TOP_HALF];
    value[TOP_HALF] = (uint8_t)top;
    value[TOP_HALF + 1] = (uint8_t)(top >> 8 | (uint32_t)is_negative << 7);
    return !exact.failed && top < INFINITY_TOP;
}
