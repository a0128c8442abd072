/* Finds a grammar among the images that follow the vocabulary in flash. */
#include "../core/base/image.h"
#include "operations.h"

#define GRAMMAR_MAGIC TKM_TAG('T', 'K', 'M', 'G')

typedef struct {
    uint32_t magic, checksum, size;
} image_start;

tkm_bytes tkm_flashed_grammar(const tkm_server_config *config, uint32_t checksum) {
    tkm_bytes rest = {config->images, config->images_size};
    const image_start *image = config->images; /* the vocabulary, which has been checked */
    while (image->size >= sizeof *image && image->size % 4 == 0 &&
           image->size <= rest.size - sizeof *image) {
        rest = (tkm_bytes){rest.data + image->size, rest.size - image->size};
        image = (const image_start *)rest.data;
        if (image->magic != GRAMMAR_MAGIC) {
            break;
        }
        if (image->checksum == checksum) {
            return rest;
        }
    }
    return (tkm_bytes){NULL, 0};
}
