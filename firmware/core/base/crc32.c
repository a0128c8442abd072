#include "crc32.h"

#define POLYNOMIAL 0xEDB88320u

/* Fills the table for one nibble of a byte, given the entry for that nibble's top bit. Returns the
 * entry for the next bit down. */
static uint32_t fill_table(uint32_t table[16], uint32_t of_bit) {
    table[0] = 0;
    for (uint32_t bit = 8; bit > 0; bit >>= 1) {
        for (uint32_t higher = 0; higher < 16; higher += 2 * bit) {
            table[higher + bit] = table[higher] ^ of_bit;
        }
        of_bit = (of_bit >> 1) ^ (of_bit & 1 ? POLYNOMIAL : 0);
    }
    return of_bit;
}

/* Not inlined, so that the tables' addresses stay in registers. */
TKM_OUTLINE uint32_t run(const uint8_t *data, size_t size, const uint32_t low[16],
                         const uint32_t high[16]) {
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        crc = (crc >> 8) ^ low[crc & 15] ^ high[(crc >> 4) & 15];
    }
    return ~crc;
}

/* A CRC is linear, so the usual 1 KiB table is the XOR of one small table for each nibble. They are
 * built on the stack: as constants, each lookup would break off the burst in which a serial flash
 * with no data cache delivers `data`. */
uint32_t tkm_crc32(const uint8_t *data, size_t size) {
    uint32_t low[16];
    uint32_t high[16];
    fill_table(low, fill_table(high, POLYNOMIAL));
    return run(data, size, low, high);
}
