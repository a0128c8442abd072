#include "image.h"

#include "crc32.h"

typedef struct {
    uint32_t tag, offset, size;
} directory_entry;

/* A tag that starts in lower case marks a section that a reader may skip. */
static bool is_optional(uint32_t tag) {
    return (tag & 0x20) != 0;
}

static tkm_status read_directory(tkm_section *sections, const tkm_image_kind *kind,
                                 const uint32_t *words, bool skips_any) {
    const tkm_image_header *head = (const tkm_image_header *)words;
    uint32_t section_count = tkm_high_half(head->version_and_count);
    if (section_count * sizeof(directory_entry) > head->size - sizeof *head) {
        return TKM_ERR_IMAGE;
    }
    for (size_t i = 0; i < kind->tag_count; i++) {
        sections[i] = (tkm_section){words, 0};
    }
    const directory_entry *entry = (const directory_entry *)(head + 1);
    for (uint32_t left = section_count; left > 0; left--, entry++) {
        if (entry->offset % 4 != 0 || entry->offset > head->size ||
            entry->size > head->size - entry->offset) {
            return TKM_ERR_IMAGE;
        }
        size_t index = 0;
        while (index < kind->tag_count && kind->tags[index] != entry->tag) {
            index++;
        }
        if (index < kind->tag_count) {
            sections[index] = (tkm_section){words + entry->offset / 4, entry->size};
        } else if (!skips_any && !is_optional(entry->tag)) {
            return TKM_ERR_VERSION;
        }
    }
    return TKM_OK;
}

static tkm_status check_header(const tkm_image_kind *kind, const void *image, size_t size) {
    if (!tkm_is_aligned(image)) {
        return TKM_ERR_ARGUMENT;
    }
    const tkm_image_header *head = image;
    if (size < sizeof *head || head->magic != kind->magic) {
        return TKM_ERR_IMAGE;
    }
    return head->size < sizeof *head || head->size > size ? TKM_ERR_CHECKSUM : TKM_OK;
}

tkm_status tkm_image_open_trusted(tkm_section *sections, uint32_t *checksum,
                                  const tkm_image_kind *kind, const void *image, size_t size) {
    tkm_status status = check_header(kind, image, size);
    if (status != TKM_OK) {
        return status;
    }
    const tkm_image_header *head = image;
    uint32_t version = tkm_low_half(head->version_and_count);
    if (version == 0 || version > kind->version) {
        return TKM_ERR_VERSION;
    }
    *checksum = head->checksum;
    return read_directory(sections, kind, image, false);
}

tkm_status tkm_image_open(tkm_section *sections, uint32_t *checksum, const tkm_image_kind *kind,
                          const void *image, size_t size) {
    tkm_status status = check_header(kind, image, size);
    if (status != TKM_OK) {
        return status;
    }
    const tkm_image_header *head = image;
    const size_t unchecked = offsetof(tkm_image_header, size);
    if (tkm_crc32((const uint8_t *)image + unchecked, head->size - unchecked) != head->checksum) {
        return TKM_ERR_CHECKSUM;
    }
    return tkm_image_open_trusted(sections, checksum, kind, image, size);
}

tkm_section tkm_image_section(const uint32_t *image, uint32_t tag) {
    tkm_section section = {image, 0};
    const tkm_image_kind kind = {.tags = &tag, .tag_count = 1};
    read_directory(&section, &kind, image, true);
    return section;
}
