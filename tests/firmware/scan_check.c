/* Compares the kernel that it is linked with against the portable one and against the definition,
 * for every length and alignment, with each awkward value in each place. */
#include "scan_check.h"

#include "../../firmware/core/sampler/kernels/scan_portable.h"

#define MOST_FLOATS     140u /* over two of the largest blocks */
#define MOST_BYTES      280u
#define MOST_INTEGERS   40u
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static const uint32_t THRESHOLDS[] = {
    0x00000000, 0x80000000, 0x00000002, 0x80000002, 0x41208000, 0xC1208000, 0x7F7FFFFF, 0xFF800000,
};

/* The zeros, denormals, the extremes, the infinities, and NaNs of each sign. */
static const uint32_t AWKWARD[] = {
    0x00000000, 0x80000000, 0x00000001, 0x80000001, 0x7F7FFFFF, 0xFF7FFFFF,
    0x7F800000, 0xFF800000, 0x7F800001, 0xFF800001, 0x7FC00000, 0xFFFFFFFF,
};

static uint32_t state = 1;

static uint32_t random_below(size_t limit) {
    state = state * 1664525u + 1013904223u;
    return (state >> 8) % (uint32_t)limit;
}

/* By the definition, in the order of sign and magnitude. */
static bool stops(uint32_t bits, uint32_t threshold) {
    bool is_nan = (bits & ~TKM_BITS_SIGN) > TKM_BITS_INFINITY;
    uint32_t place = bits & TKM_BITS_SIGN ? ~bits : bits | TKM_BITS_SIGN;
    return is_nan || place > (threshold & TKM_BITS_SIGN ? ~threshold : threshold | TKM_BITS_SIGN);
}

static uint32_t near(uint32_t threshold) {
    uint32_t kind = random_below(3);
    if (kind == 0) {
        return AWKWARD[random_below(COUNT_OF(AWKWARD))];
    }
    return (kind == 1 ? threshold : threshold ^ TKM_BITS_SIGN) + random_below(3) - 1;
}

/* A calm row is well clear of the threshold, which lets the kernels take their quickest paths. */
static uint32_t passing(uint32_t threshold, bool calm) {
    uint32_t bits = near(threshold);
    if (calm) {
        bits = threshold & TKM_BITS_SIGN ? 0xFE000000u : random_below(2) << 31 | threshold / 2;
    }
    return stops(bits, threshold) ? threshold : bits;
}

static uint32_t check_floats(uint32_t threshold, size_t count, size_t offset, bool calm) {
    static float storage[MOST_FLOATS + 8];
    float *row = storage + offset;
    uint32_t faults = 0;
    for (size_t i = 0; i < count + 4; i++) {
        row[i] = tkm_float_from_bits(i < count ? passing(threshold, calm) : near(threshold));
    }
    for (size_t at = 0; at <= count; at++) {
        uint32_t bits = near(threshold);
        size_t expected = at < count && stops(bits, threshold) ? at : count;
        memcpy(&row[at], &bits, sizeof bits);
        faults += tkm_scan_f32(row, count, threshold) != expected;
        faults += portable_f32(row, count, threshold) != expected;
        row[at] = tkm_float_from_bits(passing(threshold, calm));
    }
    return faults;
}

/* At the threshold, just above it, or anywhere in a range of `size` values. */
static uint32_t near_integer(uint32_t threshold, uint32_t size) {
    return random_below(2) ? (threshold + random_below(2)) % size : random_below(size);
}

static uint32_t check_bytes(uint32_t threshold, uint32_t flip, size_t count, size_t offset) {
    static uint32_t storage[MOST_BYTES / 4 + 9];
    uint8_t *row = (uint8_t *)storage + offset;
    uint32_t faults = 0;
    for (size_t i = 0; i < count + 16; i++) {
        row[i] = (uint8_t)(random_below(i < count ? threshold + 1 : 256) ^ flip);
    }
    for (size_t at = 0; at <= count; at++) {
        uint32_t value = near_integer(threshold, 256);
        size_t expected = at < count && value > threshold ? at : count;
        row[at] = (uint8_t)(value ^ flip);
        faults += tkm_scan_bytes(row, count, threshold, flip) != expected;
        faults += portable_bytes(row, count, threshold, flip) != expected;
        row[at] = (uint8_t)(threshold ^ flip);
    }
    return faults;
}

static uint32_t check_halves(uint32_t threshold, uint32_t flip, size_t count, size_t offset) {
    static uint16_t storage[MOST_INTEGERS + 24];
    uint16_t *row = storage + offset;
    uint32_t faults = 0;
    for (size_t i = 0; i < count + 16; i++) {
        row[i] = (uint16_t)(random_below(i < count ? threshold + 1 : 0x10000) ^ flip);
    }
    for (size_t at = 0; at <= count; at++) {
        uint32_t value = near_integer(threshold, 0x10000);
        size_t expected = at < count && value > threshold ? at : count;
        row[at] = (uint16_t)(value ^ flip);
        faults += tkm_scan_halves(row, count, threshold, flip) != expected;
        faults += portable_halves(row, count, threshold, flip) != expected;
        row[at] = (uint16_t)(threshold ^ flip);
    }
    return faults;
}

static uint32_t check_i32(size_t level, size_t count, size_t offset) {
    static const int32_t LEVELS[] = {INT32_MIN, -65536, -1, 0, 1, 65536, INT32_MAX - 1, INT32_MAX};
    static int32_t storage[MOST_INTEGERS + 16];
    int32_t *row = storage + offset;
    uint32_t faults = 0;
    for (size_t i = 0; i < count + 8; i++) {
        row[i] = LEVELS[random_below(i < count ? level + 1 : COUNT_OF(LEVELS))];
    }
    for (size_t at = 0; at <= count; at++) {
        row[at] = LEVELS[random_below(COUNT_OF(LEVELS))];
        size_t expected = at < count && row[at] > LEVELS[level] ? at : count;
        faults += tkm_scan_i32(row, count, LEVELS[level]) != expected;
        faults += portable_i32(row, count, LEVELS[level]) != expected;
        row[at] = LEVELS[level];
    }
    return faults;
}

static uint32_t check_wide_integers(void) {
    static const uint16_t LIMITS[] = {0, 1, 0xFF, 0x7FFF, 0x8000, 0xFC00, 0xFFFE, 0xFFFF};
    static const uint16_t FLIPS[] = {0, 0x8000, 0xFFFF};
    uint32_t faults = 0;
    for (size_t count = 0; count <= MOST_INTEGERS; count++) {
        for (size_t way = 0; way < 8 * COUNT_OF(LIMITS); way++) {
            faults += check_halves(LIMITS[way / 8], FLIPS[random_below(3)], count, way % 8);
            faults += check_i32(way / 8, count, way % 8);
        }
    }
    return faults;
}

uint32_t scan_check(void) {
    static const uint8_t BYTE_THRESHOLDS[] = {0, 1, 126, 127, 128, 200, 254, 255};
    uint32_t faults = check_wide_integers();
    for (size_t count = 0; count <= MOST_FLOATS; count++) {
        for (size_t way = 0; way < 4 * COUNT_OF(THRESHOLDS); way++) {
            faults += check_floats(THRESHOLDS[way / 4], count, way % 4, random_below(2));
        }
    }
    for (size_t count = 0; count <= MOST_BYTES; count++) {
        for (size_t offset = 0; offset < 16; offset++) {
            uint32_t threshold = BYTE_THRESHOLDS[random_below(COUNT_OF(BYTE_THRESHOLDS))];
            faults += check_bytes(threshold, random_below(2) * TKM_SCAN_SIGNED, count, offset);
        }
    }
    return faults;
}
