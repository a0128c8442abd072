#ifndef TKM_CRC32_H
#define TKM_CRC32_H

#include "base.h"

/* The CRC-32 of zlib and Ethernet. */
uint32_t tkm_crc32(const uint8_t *data, size_t size);

#endif
