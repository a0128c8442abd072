/* Compares the kernel that it is linked with against the portable one and against the definition,
 * for every length and alignment, with each awkward value in each place. */
#include "scan_check.h"

#include "../../firmware/core/sampler/kernels/scan_portable.h"

#define MOST_FLOATS     140u /* over two of the largest blocks */
#define MOST_BYTES      280u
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

static uint32_t check_bytes(uint32_t threshold, uint32_t flip, size_t count, size_t offset) {
    static uint32_t storage[MOST_BYTES / 4 + 9];
    uint8_t *row = (uint8_t *)storage + offset;
    uint32_t faults = 0;
    for (size_t i = 0; i < count + 16; i++) {
        row[i] = (uint8_t)(random_below(i < count ? threshold + 1 : 256) ^ flip);
    }
    for (size_t at = 0; at <= count; at++) {
        uint32_t value = random_below(2) ? (threshold + random_below(2)) % 256 : random_below(256);
        size_t expected = at < count && value > threshold ? at : count;
        row[at] = (uint8_t)(value ^ flip);
        faults += tkm_scan_bytes(row, count, threshold, flip) != expected;
        faults += portable_bytes(row, count, threshold, flip) != expected;
        row[at] = (uint8_t)(threshold ^ flip);
    }
    return faults;
}

uint32_t scan_check(void) {
    static const uint8_t BYTE_THRESHOLDS[] = {0, 1, 126, 127, 128, 200, 254, 255};
    uint32_t faults = 0;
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
