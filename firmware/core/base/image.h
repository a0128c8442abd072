/* The container of tagged sections that all images share. */
#ifndef TKM_IMAGE_H
#define TKM_IMAGE_H

#include "base.h"

#define TKM_TAG(a, b, c, d)                                                                        \
    ((uint32_t)(a) | (uint32_t)(b) << 8 | (uint32_t)(c) << 16 | (uint32_t)(d) << 24)

#define TKM_GRAMMAR_MAGIC TKM_TAG('T', 'K', 'M', 'G')

/* The first words of every image. */
typedef struct {
    uint32_t magic, checksum, size;
    uint32_t version_and_count; /* the low half is the version; the high, how many sections */
} tkm_image_header;

typedef struct {
    const uint32_t *words;
    uint32_t size; /* in bytes; 0 if the section is absent */
} tkm_section;

typedef struct {
    uint32_t magic;
    uint32_t version;     /* the newest that the reader knows */
    const uint32_t *tags; /* the sections that the reader knows */
    size_t tag_count;
} tkm_image_kind;

/* Checks the header, the checksum and the directory, then sets sections[i] for each tags[i]. */
tkm_status tkm_image_open(tkm_section *sections, uint32_t *checksum, const tkm_image_kind *kind,
                          const void *image, size_t size);

/* The same, without reading the whole image to check its checksum. */
tkm_status tkm_image_open_trusted(tkm_section *sections, uint32_t *checksum,
                                  const tkm_image_kind *kind, const void *image, size_t size);

/* One section of an image that has been opened, for a reader that does not keep them all. */
tkm_section tkm_image_section(const uint32_t *image, uint32_t tag);

#endif
