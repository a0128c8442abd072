/* The opcodes of a turn: sample from a row of logits, accept tokens, and report the result. */
#include "../core/sampler/logits.h"
#include "../core/sampler/row.h"
#include "operations.h"

#define CANDIDATE_SIZE 12u

/* Room for one logit of any type, aligned for it. */
typedef union {
    float real;
    int32_t word;
    int16_t half;
    int8_t byte;
} any_logit;

TKM_OUTLINE tkm_status begin_row(tkm_server *server, tkm_request *request) {
    tkm_row_options options = {
        .stats = (request->options & TKM_SAMPLE_STATS) != 0,
        .sparse = (request->options & TKM_SAMPLE_SPARSE) != 0,
        .confidence = (request->options & TKM_SAMPLE_CONFIDENCE) != 0,
    };
    options.type = tkm_get_word(&request->in);
    options.scale = tkm_get_float(&request->in);
    options.zero_point = (int32_t)tkm_get_word(&request->in);
    options.bound = tkm_get_float(&request->in);
    if (request->in.failed) {
        return TKM_ERR_REQUEST;
    }
    const tkm_limits *limits = &server->config.limits;
    const tkm_sampler_config *config = &server->as.parts.sampler.config;
    size_t work_size = tkm_min(tkm_row_work_size(config, limits->few_ids), limits->scratch_size);
    return tkm_turn_begin_row(&server->as.parts.turn, &server->as.parts.work.row, &options,
                              server->scratch, work_size);
}

static tkm_status feed_dense(tkm_row *row, const tkm_input *in, tkm_token first) {
    size_t size = tkm_logit_size(row->options.type);
    if (in->failed || in->left % size != 0) {
        return TKM_ERR_REQUEST;
    }
    return tkm_row_feed(row, in->at, first, in->left / size);
}

tkm_status tkm_feed_sparse(tkm_row *row, tkm_input *in, tkm_token first) {
    size_t size = tkm_logit_size(row->options.type);
    tkm_status status = in->failed ? TKM_ERR_REQUEST : TKM_OK;
    while (status == TKM_OK && in->left > 0) {
        tkm_token id = (tkm_token)tkm_min(first, TKM_MAX_VOCAB_SIZE) + tkm_get_varint(in);
        any_logit logit;
        tkm_get_bytes(in, &logit, size);
        status = in->failed ? TKM_ERR_REQUEST : tkm_row_feed(row, &logit, id, 1);
        first = id + 1;
    }
    return status;
}

static void put_candidate(tkm_output *out, const tkm_candidate *candidate) {
    tkm_put_word(out, candidate->token);
    tkm_put_float(out, candidate->logit);
    tkm_put_float(out, candidate->probability);
}

/* Writes as many as fit, from `index`. The candidates stay in the scratch area, so the host can
 * ask for the rest. */
static void put_candidates(tkm_output *out, const tkm_choice *choice, size_t index) {
    for (; index < choice->candidate_count && out->left >= CANDIDATE_SIZE; index++) {
        put_candidate(out, &choice->candidates[index]);
    }
}

void tkm_put_odds(tkm_output *out, tkm_odds odds) {
    tkm_put_float(out, odds.probability);
    tkm_put_word(out, odds.runner_up);
    tkm_put_float(out, odds.runner_up_probability);
}

TKM_OUTLINE tkm_status finish_row(tkm_server *server, tkm_request *request) {
    tkm_choice choice;
    tkm_status status =
        tkm_turn_finish_row(&server->as.parts.turn, &server->as.parts.work.row, &choice);
    if (status == TKM_NEED_AGAIN) {
        server->job = TKM_JOB_ROW;
    }
    if (status != TKM_OK) {
        return status;
    }
    tkm_output *out = &request->out;
    put_candidate(out, &choice.chosen);
    tkm_put_word(out, (uint32_t)tkm_turn_channel(&server->as.parts.turn, choice.chosen.token));
    tkm_put_word(out, (uint32_t)choice.candidate_count);
    tkm_put_word(out, choice.stats.count);
    tkm_put_float(out, choice.stats.log_sum_exp);
    tkm_put_float(out, choice.stats.mean);
    tkm_put_float(out, choice.stats.variance);
    if (server->as.parts.work.row.options.confidence) {
        tkm_put_odds(out, tkm_turn_weigh(&server->as.parts.turn, &server->as.parts.work.row));
    }
    if (request->options & TKM_SAMPLE_CANDIDATES) {
        put_candidates(out, &choice, 0);
    }
    server->as.parts.work.choice = choice;
    server->job = TKM_JOB_CHOICE;
    return TKM_OK;
}

tkm_status tkm_op_sample(tkm_server *server, tkm_request *request) {
    tkm_status status = request->job == TKM_JOB_ROW ? TKM_OK : TKM_ERR_REQUEST;
    if (request->first) {
        status = begin_row(server, request);
    }
    if (status != TKM_OK) {
        return status;
    }
    tkm_row *row = &server->as.parts.work.row;
    tkm_token first = tkm_get_word(&request->in);
    status = row->options.sparse ? tkm_feed_sparse(row, &request->in, first)
                                 : feed_dense(row, &request->in, first);
    if (status == TKM_ERR_REQUEST) {
        return status;
    }
    /* Finishing a row that has failed returns its error, and lets the turn learn of it. */
    if (request->last || status != TKM_OK) {
        return finish_row(server, request);
    }
    server->job = TKM_JOB_ROW;
    return TKM_OK;
}

tkm_status tkm_op_candidates(tkm_server *server, tkm_request *request) {
    uint32_t index = tkm_get_word(&request->in);
    if (!tkm_input_is_complete(&request->in) || request->job != TKM_JOB_CHOICE) {
        return TKM_ERR_REQUEST;
    }
    put_candidates(&request->out, &server->as.parts.work.choice, index);
    server->job = TKM_JOB_CHOICE;
    return TKM_OK;
}

tkm_status tkm_op_accept(tkm_server *server, tkm_request *request) {
    tkm_token token = tkm_get_word(&request->in);
    return tkm_input_is_complete(&request->in) ? tkm_turn_accept(&server->as.parts.turn, token)
                                               : TKM_ERR_REQUEST;
}

tkm_status tkm_op_prime(tkm_server *server, tkm_request *request) {
    size_t count = 0;
    const tkm_token *ids = tkm_get_words(&request->in, &count);
    return tkm_input_is_complete(&request->in) ? tkm_turn_prime(&server->as.parts.turn, ids, count)
                                               : TKM_ERR_REQUEST;
}

tkm_status tkm_op_turn(tkm_server *server, tkm_request *request) {
    if (!tkm_input_is_complete(&request->in)) {
        return TKM_ERR_REQUEST;
    }
    tkm_turn_result result = tkm_turn_result_of(&server->as.parts.turn);
    tkm_put_word(&request->out, (uint32_t)result.end_reason);
    tkm_put_word(&request->out, result.tokens);
    tkm_put_word(&request->out, result.has_logprob);
    tkm_put_float(&request->out, result.logprob);
    if (request->options & TKM_TURN_CONFIDENCE) {
        tkm_put_word(&request->out, result.has_confidence);
        tkm_put_float(&request->out, result.confidence);
        tkm_put_float(&request->out, result.weakest);
        tkm_put_word(&request->out, result.weakest_step);
    }
    return TKM_OK;
}

tkm_status tkm_op_forced(tkm_server *server, tkm_request *request) {
    uint32_t first = tkm_get_word(&request->in);
    if (!tkm_input_is_complete(&request->in)) {
        return TKM_ERR_REQUEST;
    }
    tkm_token *ids = tkm_reserve(&request->out, 0);
    size_t count = 0;
    tkm_status status =
        tkm_turn_forced(&server->as.parts.turn, ids, request->out.left / sizeof *ids, first, &count,
                        server->scratch, server->config.limits.scratch_size);
    tkm_reserve(&request->out, count * sizeof *ids);
    return status;
}
