/* Lists of ids, a page at a time. Each is sent as a varint of the ids skipped before it. */
#include "operations.h"

typedef struct {
    tkm_token *ids;
    size_t capacity, count;
    tkm_token first;
} id_page;

static bool open_page(const tkm_server *server, tkm_request *request, id_page *page) {
    tkm_token first = tkm_get_word(&request->in);
    *page = (id_page){server->scratch, server->config.limits.few_ids, 0, first};
    return tkm_input_is_complete(&request->in);
}

bool tkm_put_ids(tkm_output *out, const tkm_token *ids, size_t count, tkm_token first) {
    for (size_t i = 0; i < count; i++) {
        if (out->left < TKM_MAX_VARINT_SIZE) {
            return false;
        }
        tkm_put_varint(out, ids[i] - first);
        first = ids[i] + 1;
    }
    return true;
}

/* Writes as many of the page's ids as fit. `status` is what filling the page returned. */
static tkm_status put_page(tkm_output *out, const id_page *page, tkm_status status) {
    if (status != TKM_OK && status != TKM_OUTPUT_FULL) {
        return status;
    }
    return tkm_put_ids(out, page->ids, page->count, page->first) ? status : TKM_OUTPUT_FULL;
}

static tkm_status list_every_id(id_page *page, uint32_t vocab_size) {
    for (tkm_token id = page->first; id < vocab_size; id++) {
        if (page->count == page->capacity) {
            return TKM_OUTPUT_FULL;
        }
        page->ids[page->count++] = id;
    }
    return TKM_OK;
}

tkm_status tkm_op_allowed(tkm_server *server, tkm_request *request) {
    id_page page;
    if (!open_page(server, request, &page)) {
        return TKM_ERR_REQUEST;
    }
    tkm_status status = server->as.parts.has_grammar
                            ? tkm_matcher_allowed(&server->as.parts.matcher, page.ids,
                                                  page.capacity, page.first, &page.count)
                            : list_every_id(&page, server->vocab.size);
    return put_page(&request->out, &page, status);
}

tkm_status tkm_op_boosted(tkm_server *server, tkm_request *request) {
    id_page page;
    if (!open_page(server, request, &page)) {
        return TKM_ERR_REQUEST;
    }
    tkm_status status = tkm_sampler_boosted(&server->as.parts.sampler, page.ids, page.capacity,
                                            page.first, &page.count);
    return put_page(&request->out, &page, status);
}
