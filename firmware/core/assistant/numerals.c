#include "numerals.h"

#define BIGNUM_SIZE 144u /* bytes: enough for 17 digits of the smallest double, times 10^340 */

#define MANTISSA_BITS  52
#define LEAST_EXPONENT (-1074) /* of a subnormal's last bit */
#define INFINITY_BITS  0x7FF0000000000000u
#define SIGN_BIT       0x8000000000000000u

/* The exact value of a numeral, as two little-endian integers of `size` bytes. */
typedef struct {
    size_t size;
    bool overflowed;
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

static bool take(tkm_bytes *text, char wanted) {
    if (text->size == 0 || text->data[0] != (uint8_t)wanted) {
        return false;
    }
    text->data++;
    text->size--;
    return true;
}

/* The value of the digit that was taken, or -1 if none comes next. */
static int take_digit(tkm_bytes *text) {
    if (text->size == 0 || text->data[0] < '0' || text->data[0] > '9') {
        return -1;
    }
    text->size--;
    return *text->data++ - '0';
}

bool tkm_parse_integer(tkm_bytes text, bool is_signed, uint8_t *value, size_t size) {
    bool is_negative = take(&text, '-');
    do {
        int digit = take_digit(&text);
        if (digit < 0 || multiply_add(value, size, 10, (uint32_t)digit) != 0) {
            return false;
        }
    } while (text.size > 0);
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
        exact->overflowed = true;
    } else if (carry != 0) {
        part[exact->size++] = (uint8_t)carry;
    }
}

/* Appends a run of digits to the numerator, and returns how many there were. */
static size_t take_digits(tkm_bytes *text, fraction *exact, uint32_t denominator_factor) {
    size_t count = 0;
    for (int digit = take_digit(text); digit >= 0; digit = take_digit(text)) {
        scale(exact, exact->numerator, 10, (uint32_t)digit);
        scale(exact, exact->denominator, denominator_factor, 0);
        count++;
    }
    return count;
}

static bool read_fraction(tkm_bytes text, fraction *exact) {
    tkm_bytes start = text;
    size_t digits = take_digits(&text, exact, 1);
    if (digits == 0 || (digits > 1 && take(&start, '0')) ||
        (take(&text, '.') && take_digits(&text, exact, 10) == 0)) {
        return false;
    }
    if (!take(&text, 'e') && !take(&text, 'E')) {
        return text.size == 0;
    }
    uint8_t *part = take(&text, '+') || !take(&text, '-') ? exact->numerator : exact->denominator;
    uint8_t power[2] = {0, 0};
    if (!tkm_parse_integer(text, false, power, sizeof power)) {
        return false;
    }
    for (int left = power[0] | power[1] << 8; left > 0 && !exact->overflowed; left--) {
        scale(exact, part, 10, 0);
    }
    return true;
}

/* Below, at or above 0, as the fraction is below, at or above 1. */
static int compare_with_one(const fraction *exact) {
    int difference = 0;
    for (size_t i = exact->size; i > 0 && difference == 0; i--) {
        difference = exact->numerator[i - 1] - exact->denominator[i - 1];
    }
    return difference;
}

static void subtract_one(fraction *exact) {
    uint32_t borrow = 0;
    for (size_t i = 0; i < exact->size; i++) {
        uint32_t difference = (uint32_t)exact->numerator[i] - exact->denominator[i] - borrow;
        exact->numerator[i] = (uint8_t)difference;
        borrow = difference >> 31;
    }
}

/* Binary long division. Throughout, the value is (mantissa + fraction) * 2^exponent. */
static uint64_t nearest_double(fraction *exact) {
    int exponent = 0;
    for (; compare_with_one(exact) >= 0 && !exact->overflowed; exponent++) {
        scale(exact, exact->denominator, 2, 0);
    }
    uint64_t mantissa = 0;
    for (;; exponent--) {
        scale(exact, exact->numerator, 2, 0);
        int next_bit = compare_with_one(exact); /* 0 if it is the last that is set */
        if (mantissa >> MANTISSA_BITS != 0 || exponent == LEAST_EXPONENT) {
            mantissa += next_bit > 0 || (next_bit == 0 && mantissa % 2 != 0);
            /* The mantissa's leading bit, and any carry from rounding, add to the exponent. */
            return ((uint64_t)(exponent - LEAST_EXPONENT) << MANTISSA_BITS) + mantissa;
        }
        mantissa *= 2;
        if (next_bit >= 0) {
            subtract_one(exact);
            mantissa++;
        }
    }
}

bool tkm_parse_double(tkm_bytes text, uint8_t *value) {
    fraction exact;
    memset(&exact, 0, sizeof exact);
    exact.size = 1;
    exact.denominator[0] = 1;
    bool is_negative = take(&text, '-');
    if (!read_fraction(text, &exact)) {
        return false;
    }
    uint64_t magnitude = nearest_double(&exact);
    uint64_t bits = is_negative ? magnitude | SIGN_BIT : magnitude;
    memcpy(value, &bits, sizeof bits);
    return !exact.overflowed && magnitude < INFINITY_BITS;
}
