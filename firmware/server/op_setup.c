/* Sets the sampler and the grammar. Each is collected in the scratch area and checked whole, so
 * a refused or unfinished upload leaves the old one in force. */
#include "../core/sampler/options.h"
#include "../core/sampler/row.h"
#include "operations.h"

tkm_status tkm_append_upload(tkm_server *server, const tkm_request *request, tkm_job job, void *to,
                             size_t room) {
    if (request->first) {
        server->uploaded = 0;
    } else if (request->job != job) {
        return TKM_ERR_REQUEST;
    }
    if (request->in.left > room - server->uploaded) {
        return TKM_ERR_SPACE;
    }
    memcpy((uint8_t *)to + server->uploaded, request->in.at, request->in.left);
    server->uploaded += request->in.left;
    if (!request->last) {
        server->job = (uint8_t)job;
    }
    return TKM_OK;
}

typedef struct {
    tkm_sampler_config sampler;
    tkm_turn_options turn;
} settings;

static void start_turn(tkm_server *server) {
    tkm_matcher *matcher = server->as.parts.has_grammar ? &server->as.parts.matcher : NULL;
    tkm_turn_init(&server->as.parts.turn, &server->vocab, &server->as.parts.sampler, matcher,
                  &server->as.parts.turn_options);
}

/* llama.cpp's defaults, lowered to fit the limits. The host sends a model's own defaults, so that
 * a key that is left out means the same for every vocabulary. */
static settings default_settings(const tkm_server *server) {
    const tkm_limits *limits = &server->config.limits;
    tkm_sampler_config config = tkm_sampler_defaults(NULL);
    config.vocab = &server->vocab;
    config.top_k = (uint32_t)tkm_min(config.top_k, limits->top_k);
    config.repeat_last_n = (uint32_t)tkm_min(config.repeat_last_n, limits->sampler_size / 8);
    return (settings){.sampler = config};
}

static tkm_status apply(tkm_server *server, const settings *wanted) {
    const tkm_limits *limits = &server->config.limits;
    if (wanted->sampler.top_k > limits->top_k ||
        tkm_row_work_size(&wanted->sampler, 0) > limits->scratch_size) {
        return TKM_ERR_SPACE;
    }
    tkm_status status =
        tkm_sampler_init(&server->as.parts.sampler, &wanted->sampler, server->vocab.size,
                         server->sampler_work, limits->sampler_size);
    if (status == TKM_OK) {
        server->as.parts.turn_options = wanted->turn;
        start_turn(server);
    }
    return status;
}

tkm_status tkm_server_reset(tkm_server *server) {
    server->has_assistant = server->as.parts.has_grammar = false;
    tkm_decoder_init(&server->as.parts.decoder, &server->vocab, 0);
    settings defaults = default_settings(server);
    return apply(server, &defaults);
}

TKM_STATIC_ASSERT(sizeof(tkm_bias) == 2 * sizeof(uint32_t), bias_is_as_large_as_a_setting);

static tkm_status read_setting(tkm_input *in, settings *wanted, tkm_bias *biases) {
    uint32_t key = tkm_get_word(in);
    uint32_t value = tkm_get_word(in);
    if (in->failed || (key == TKM_SET_DRY_SEQUENCE_BREAKERS && value != in->left)) {
        return TKM_ERR_REQUEST;
    }
    if (key >= TKM_SET_BIAS) {
        tkm_bias bias = {key - TKM_SET_BIAS, tkm_float_from_bits(value)};
        memcpy(&biases[wanted->sampler.bias_count++], &bias, sizeof bias);
    } else if (key == TKM_SET_DRY_SEQUENCE_BREAKERS) {
        wanted->sampler.dry_breakers = (tkm_bytes){in->at, in->left};
        in->left = 0;
    } else if (key == TKM_SET_MAX_TOKENS) {
        wanted->turn.max_tokens = value;
    } else if (key == TKM_SET_PENALIZE_CALLS) {
        wanted->turn.penalize_calls = value != 0;
    } else if (!tkm_options_store(&wanted->sampler, key, value)) {
        return TKM_ERR_UNSUPPORTED;
    }
    return TKM_OK;
}

tkm_status tkm_op_set_sampler(tkm_server *server, tkm_request *request) {
    tkm_status status = tkm_append_upload(server, request, TKM_JOB_SAMPLER_UPLOAD, server->scratch,
                                          server->config.limits.scratch_size);
    if (status != TKM_OK || !request->last) {
        return status;
    }
    /* A bias is as large as its setting, so the list overwrites only what has been read. */
    tkm_bias *biases = server->scratch;
    settings wanted = default_settings(server);
    wanted.sampler.biases = biases;
    tkm_input in = {server->scratch, server->uploaded, false};
    while (status == TKM_OK && in.left > 0) {
        status = read_setting(&in, &wanted, biases);
    }
    return status == TKM_OK ? apply(server, &wanted) : status;
}

static tkm_status start_matcher(tkm_server *server, const tkm_grammar *grammar) {
    const tkm_limits *limits = &server->config.limits;
    return tkm_matcher_init(
        &server->as.parts.matcher, grammar, limits->nesting, limits->alternatives,
        server->matcher_work,
        TKM_MATCHER_WORK_SIZE(limits->nesting, limits->alternatives, limits->lookback));
}

/* Makes `image` the grammar, read in place. It is tried first, so a failure keeps the old one. */
static tkm_status load_grammar(tkm_server *server, tkm_bytes image) {
    tkm_grammar staged;
    tkm_status status = tkm_grammar_open(&staged, &server->vocab, image.data, image.size);
    if (status == TKM_OK) {
        status = start_matcher(server, &staged);
    }
    if (status != TKM_OK) {
        return status;
    }
    server->as.parts.grammar = staged;
    return start_matcher(server, &server->as.parts.grammar);
}

static tkm_status load_upload(tkm_server *server) {
    size_t size = server->uploaded;
    if (size > server->config.limits.grammar_size) {
        return TKM_ERR_SPACE;
    }
    tkm_status status = load_grammar(server, (tkm_bytes){server->scratch, size});
    if (status != TKM_OK) {
        return status;
    }
    memcpy(server->grammar_image, server->scratch, size);
    return load_grammar(server, (tkm_bytes){server->grammar_image, size});
}

static tkm_status load_flashed(tkm_server *server) {
    tkm_bytes image;
    tkm_status status = tkm_find_flashed(server, &image);
    return status == TKM_OK ? load_grammar(server, image) : status;
}

tkm_status tkm_op_set_grammar(tkm_server *server, tkm_request *request) {
    tkm_status status = tkm_append_upload(server, request, TKM_JOB_GRAMMAR_UPLOAD, server->scratch,
                                          server->config.limits.scratch_size);
    if (status != TKM_OK || !request->last) {
        return status;
    }
    if (request->options & TKM_GRAMMAR_FLASHED) {
        status = load_flashed(server);
    } else if (server->uploaded > 0) {
        status = load_upload(server);
    }
    if (status == TKM_OK) {
        server->as.parts.has_grammar = server->uploaded > 0;
        start_turn(server);
    }
    return status;
}
