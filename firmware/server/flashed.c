/* Finds a grammar among the images in flash. */
#include "../core/base/image.h"
#include "operations.h"

#define GRAMMAR_MAGIC TKM_TAG('T', 'K', 'M', 'G')

/* The first words of every image. */
typedef struct {
    uint32_t magic, checksum, size;
} image_start;

/* Steps from each image to the next by its size. Only the first may be other than a grammar. */
static tkm_bytes search_region(const tkm_server_image *region, uint32_t checksum) {
    tkm_bytes rest = {region->data, region->size};
    image_start image;
    while (rest.size >= sizeof image) {
        memcpy(&image, rest.data, sizeof image);
        bool is_grammar = image.magic == GRAMMAR_MAGIC;
        if (is_grammar && image.checksum == checksum) {
            return rest;
        }
        if ((!is_grammar && rest.size < region->size) || image.size < sizeof image ||
            image.size % 4 != 0 || image.size > rest.size) {
            break;
        }
        rest = (tkm_bytes){rest.data + image.size, rest.size - image.size};
    }
    return (tkm_bytes){NULL, 0};
}

tkm_bytes tkm_flashed_grammar(const tkm_server_config *config, uint32_t checksum) {
    tkm_bytes found = search_region(&config->vocab, checksum);
    for (size_t i = 0; found.data == NULL && i < config->grammar_count; i++) {
        found = search_region(&config->grammars[i], checksum);
    }
    return found;
}
