/* The opcodes about the server itself: the greeting and the instruction counter. */
#include "operations.h"

#define MAX_BOARD_NAME 64u

TKM_STATIC_ASSERT(sizeof(tkm_limits) == 9 * sizeof(uint32_t), limits_are_the_greetings_nine_words);

static tkm_status reset(tkm_server *server) {
    server->instructions = 0;
    return server->vocab_status == TKM_OK ? tkm_server_reset(server) : TKM_OK;
}

/* Ignores any payload, so that a later host can always learn which version this is. */
tkm_status tkm_op_hello(tkm_server *server, tkm_request *request) {
    const tkm_server_config *config = &server->config;
    const tkm_vocab *vocab = &server->vocab;
    bool usable = server->vocab_status == TKM_OK;
    const uint32_t facts[] = {
        (uint32_t)server->vocab_status,
        vocab->checksum,
        vocab->size,
        usable ? (uint32_t)tkm_encoder_max_run(vocab, config->limits.scratch_size) : 0,
    };
    tkm_output *out = &request->out;
    tkm_put_word(out, TKM_PROTOCOL_VERSION);
    tkm_put_word(out, (uint32_t)(sizeof facts + sizeof config->limits) / 4 + 1);
    memcpy(tkm_reserve(out, sizeof facts), facts, sizeof facts);
    memcpy(tkm_reserve(out, sizeof config->limits), &config->limits, sizeof config->limits);
    tkm_put_word(out, config->build_id);
    for (size_t i = 0; i < MAX_BOARD_NAME && config->board[i] != '\0'; i++) {
        *(char *)tkm_reserve(out, 1) = config->board[i];
    }
    return reset(server);
}

tkm_status tkm_op_meter(tkm_server *server, tkm_request *request) {
    if (server->config.meter_start == NULL) {
        return TKM_ERR_UNSUPPORTED;
    }
    tkm_put_word(&request->out, (uint32_t)server->instructions);
    tkm_put_word(&request->out, (uint32_t)(server->instructions >> 32));
    tkm_put_word(&request->out, server->config.stack_used());
    server->instructions = 0;
    return TKM_OK;
}
