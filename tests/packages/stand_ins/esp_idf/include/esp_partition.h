/* A stand-in for ESP-IDF's header. Its one partition is erased flash that starts with a file. */
#pragma once
#include <string.h>

#include "esp_err.h"

#ifndef STAND_IN_PARTITION /* nothing was flashed */
#define STAND_IN_PARTITION      ""
#define STAND_IN_PARTITION_SIZE 4
#define STAND_IN_FILE           ""
#endif

typedef enum {
    ESP_PARTITION_TYPE_DATA = 0x01
} esp_partition_type_t;
typedef enum {
    ESP_PARTITION_SUBTYPE_ANY = 0xFF
} esp_partition_subtype_t;
typedef enum {
    ESP_PARTITION_MMAP_DATA
} esp_partition_mmap_flag_t;
typedef uint32_t esp_partition_mmap_handle_t;
typedef struct {
    uint32_t size;
} esp_partition_t;

static inline const esp_partition_t *esp_partition_find_first(esp_partition_type_t type,
                                                              esp_partition_subtype_t subtype,
                                                              const char *label) {
    static const esp_partition_t partition = {STAND_IN_PARTITION_SIZE};
    (void)type, (void)subtype;
    return strcmp(label, STAND_IN_PARTITION) == 0 ? &partition : NULL;
}

static inline esp_err_t esp_partition_mmap(const esp_partition_t *partition, size_t offset,
                                           size_t size, esp_partition_mmap_flag_t flags,
                                           const void **mapped,
                                           esp_partition_mmap_handle_t *handle) {
    static uint32_t flash[STAND_IN_PARTITION_SIZE / 4];
    (void)flags;
    memset(flash, 0xFF, sizeof flash);
    FILE *file = fopen(STAND_IN_FILE, "rb");
    bool is_read = file != NULL && fread(flash, 1, sizeof flash, file) > 0;
    *mapped = (const uint8_t *)flash + offset;
    *handle = 1;
    return is_read && offset + size <= partition->size ? ESP_OK : ESP_ERR_INVALID_ARG;
}
