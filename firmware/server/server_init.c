/* Checks a server's configuration, and divides its work area. */
#include "operations.h"

/* With no limit above this, the size of the work area fits in 32 bits. */
#define MAX_LIMIT (1u << 24)

#define AS_LIST(...) __VA_ARGS__

tkm_server_config tkm_server_defaults(const void *vocab_image, size_t size) {
    return (tkm_server_config){
        .limits = {TKM_DEFAULT_LIMITS_(AS_LIST)},
        .vocab = {vocab_image, size},
        .board = "custom",
    };
}

size_t tkm_server_work_size(const tkm_limits *limits) {
    return TKM_SERVER_WORK_SIZE(limits->frame_size, limits->scratch_size, limits->grammar_size,
                                limits->sampler_size, limits->top_k, limits->few_ids,
                                limits->nesting, limits->alternatives, limits->lookback);
}

static bool are_valid_limits(const tkm_limits *limits) {
    uint32_t each[sizeof *limits / sizeof(uint32_t)];
    memcpy(each, limits, sizeof each);
    for (size_t i = 0; i < sizeof each / sizeof *each; i++) {
        if (each[i] > MAX_LIMIT) {
            return false;
        }
    }
    uint32_t sizes =
        limits->frame_size | limits->scratch_size | limits->grammar_size | limits->sampler_size;
    return sizes % 4 == 0 && limits->frame_size >= TKM_MIN_FRAME_SIZE && limits->top_k > 0 &&
           limits->few_ids > 0 && limits->scratch_size >= limits->grammar_size &&
           limits->scratch_size >= TKM_ROW_WORK_SIZE(limits->top_k, limits->few_ids);
}

static bool is_valid_config(const tkm_server_config *config) {
    bool has_meter = config->meter_start != NULL;
    return are_valid_limits(&config->limits) && config->board != NULL &&
           (config->grammars != NULL || config->grammar_count == 0) &&
           (config->meter_stop != NULL) == has_meter && (config->stack_used != NULL) == has_meter;
}

tkm_status tkm_server_init(tkm_server *server, const tkm_server_config *config, void *work,
                           size_t work_size) {
    const tkm_limits *limits = &config->limits;
    if (TOKMOTE_GREEDY_ONLY) {
        return TKM_ERR_UNSUPPORTED;
    }
    if (!is_valid_config(config) || !tkm_is_aligned(work)) {
        return TKM_ERR_ARGUMENT;
    }
    if (work == NULL || work_size < tkm_server_work_size(limits)) {
        return TKM_ERR_SPACE;
    }
    memset(server, 0, sizeof *server);
    server->config = *config;

    tkm_output unused = {work, work_size};
    server->reader.buffer = tkm_reserve(&unused, limits->frame_size);
    server->reader.capacity = limits->frame_size;
    server->writer.buffer = tkm_reserve(&unused, limits->frame_size);
    server->scratch = tkm_reserve(&unused, limits->scratch_size);
    server->grammar_image = tkm_reserve(&unused, limits->grammar_size);
    server->sampler_work = tkm_reserve(&unused, limits->sampler_size);
    server->matcher_work = tkm_reserve(&unused, unused.left);

    server->vocab_status = tkm_vocab_open(&server->vocab, config->vocab.data, config->vocab.size);
    return TKM_OK;
}
