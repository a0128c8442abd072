/* Text to tokens and back. Both replies start with how much of the request was read. */
#include "operations.h"

/* The most bytes that tkm_decoder_finish() writes, which are kept free for it. */
#define DECODER_TAIL 3u

static tkm_status encode(tkm_encoder *encoder, tkm_request *request) {
    uint32_t *counts = tkm_reserve(&request->out, 2 * sizeof(uint32_t));
    tkm_token *ids = tkm_reserve(&request->out, 0);
    size_t room = request->out.left / sizeof *ids;
    tkm_progress fed = {0, 0};
    tkm_progress flushed = {0, 0};
    tkm_status status = TKM_OK;
    if (request->in.left > 0 || !request->last) {
        status = tkm_encoder_feed(encoder, ids, room, request->in.at, request->in.left, &fed);
    }
    if (status == TKM_OK && request->last) {
        status = tkm_encoder_finish(encoder, ids + fed.written, room - fed.written, &flushed);
    }
    tkm_reserve(&request->out, (fed.written + flushed.written) * sizeof *ids);
    counts[0] = (uint32_t)fed.read;
    counts[1] = encoder->dropped;
    return status;
}

tkm_status tkm_op_tokenize(tkm_server *server, tkm_request *request) {
    tkm_status status = request->job == TKM_JOB_TEXT ? TKM_OK : TKM_ERR_REQUEST;
    if (request->first) {
        status = tkm_encoder_init(&server->as.parts.work.encoder, &server->vocab, request->options,
                                  server->scratch, server->config.limits.scratch_size);
    }
    if (status == TKM_OK) {
        status = encode(&server->as.parts.work.encoder, request);
    }
    if (status == TKM_OUTPUT_FULL || (status == TKM_OK && !request->last)) {
        server->job = TKM_JOB_TEXT;
    }
    return status;
}

tkm_status tkm_op_detokenize(tkm_server *server, tkm_request *request) {
    size_t count = 0;
    const tkm_token *ids = tkm_get_words(&request->in, &count);
    if (!tkm_input_is_complete(&request->in)) {
        return TKM_ERR_REQUEST;
    }
    tkm_decoder decoder = server->as.parts.decoder;
    if (request->first) {
        tkm_decoder_init(&decoder, &server->vocab, request->options);
    }
    const tkm_grammar *grammar = &server->as.parts.grammar;
    tkm_decoder_keep(&decoder, grammar->markers,
                     server->as.parts.has_grammar ? grammar->marker_count : 0);
    tkm_output *out = &request->out;
    uint32_t *read = tkm_reserve(out, sizeof *read);
    tkm_progress done;
    tkm_status status =
        tkm_decoder_feed(&decoder, out->at, out->left - DECODER_TAIL, ids, count, &done);
    *read = (uint32_t)done.read;
    tkm_reserve(out, done.written);
    if (status == TKM_OK && request->last) {
        status = tkm_decoder_finish(&decoder, out->at, out->left, &done);
        tkm_reserve(out, done.written);
    }
    if (status == TKM_OK || status == TKM_OUTPUT_FULL) {
        server->as.parts.decoder = decoder;
    }
    return status;
}
