/* Finds a grammar or an assistant among the images in flash. */
#include "../core/assistant/assistant_image.h"
#include "operations.h"

/* Steps from each image to the next by its size. Only the first may be of another kind. */
static tkm_bytes search_region(const tkm_server_image *region, uint32_t checksum) {
    tkm_bytes rest = {region->data, region->size};
    tkm_image_header image;
    while (rest.size >= sizeof image) {
        memcpy(&image, rest.data, sizeof image);
        bool is_listed = image.magic == TKM_GRAMMAR_MAGIC || image.magic == TKM_ASSISTANT_MAGIC;
        if (is_listed && image.checksum == checksum) {
            return rest;
        }
        if ((!is_listed && rest.size < region->size) || image.size < sizeof image ||
            image.size % 4 != 0 || image.size > rest.size) {
            break;
        }
        rest = (tkm_bytes){rest.data + image.size, rest.size - image.size};
    }
    return (tkm_bytes){NULL, 0};
}

tkm_status tkm_find_flashed(const tkm_server *server, tkm_bytes *image) {
    const tkm_server_config *config = &server->config;
    tkm_input in = {server->scratch, server->uploaded, false};
    uint32_t checksum = tkm_get_word(&in);
    if (!tkm_input_is_complete(&in)) {
        return TKM_ERR_REQUEST;
    }
    *image = search_region(&config->vocab, checksum);
    for (size_t i = 0; image->data == NULL && i < config->grammar_count; i++) {
        *image = search_region(&config->grammars[i], checksum);
    }
    return image->data != NULL ? TKM_OK : TKM_ERR_NOT_FLASHED;
}
