/* The opcodes of an assistant: the host plays the model's part in the loop's steps.
 *
 * The assistant takes over the server's whole work area but for the frames. It holds, in order, the
 * image if that was uploaded, the assistant's own work area, and the text of the latest turn. */
#include "../core/assistant/loop.h"
#include "../core/sampler/logits.h"
#include "operations.h"

/* The bytes from `start`, which is in the work area, to its end. */
static size_t room_from(const tkm_server *server, const void *start) {
    const tkm_limits *limits = &server->config.limits;
    size_t used = (size_t)((const uint8_t *)start - server->reader.buffer);
    return tkm_server_work_size(limits) - used;
}

static uint32_t *text_area(const tkm_server *server) {
    return tkm_area(&server->as.assistant, TKM_AREA_COUNT);
}

static tkm_status load(tkm_server *server, uint32_t options) {
    tkm_bytes image = {server->scratch, server->uploaded};
    uint32_t *work = server->scratch;
    if (options & TKM_ASSISTANT_FLASHED) {
        tkm_status status = tkm_find_flashed(server, &image);
        if (status != TKM_OK) {
            return status;
        }
    } else {
        work += (image.size + 3) / 4;
    }
    return tkm_assistant_init(&server->as.assistant, &server->vocab, image.data, image.size,
                              options & TKM_LOOP_OPTIONS_, work, room_from(server, work));
}

tkm_status tkm_op_assistant(tkm_server *server, tkm_request *request) {
    if (request->first) {
        tkm_server_reset(server);
    }
    tkm_status status = tkm_append_upload(server, request, TKM_JOB_ASSISTANT_UPLOAD,
                                          server->scratch, room_from(server, server->scratch));
    if (status != TKM_OK || !request->last || server->uploaded == 0) {
        return status;
    }
    status = load(server, request->options);
    server->has_assistant = status == TKM_OK;
    if (status != TKM_OK) {
        tkm_server_reset(server);
    }
    return status;
}

tkm_status tkm_op_ask(tkm_server *server, tkm_request *request) {
    uint32_t *text = text_area(server);
    tkm_status status =
        tkm_append_upload(server, request, TKM_JOB_TEXT_UPLOAD, text, room_from(server, text));
    if (status != TKM_OK || !request->last) {
        return status;
    }
    if (request->options & TKM_ASK_RESULT) {
        return tkm_assistant_tell(&server->as.assistant, text, server->uploaded);
    }
    tkm_assistant_ask(&server->as.assistant, text, server->uploaded);
    return TKM_OK;
}

#define STEP_HEADER_SIZE 16u

TKM_STATIC_ASSERT(TKM_REPLY_HEADER_SIZE + STEP_HEADER_SIZE + TKM_MAX_BATCH * sizeof(tkm_token) +
                          TKM_FRAME_CRC_SIZE <=
                      TKM_MIN_FRAME_SIZE,
                  a_batch_fits_in_any_frame);

tkm_status tkm_op_step(tkm_server *server, tkm_request *request) {
    if (!tkm_input_is_complete(&request->in)) {
        return TKM_ERR_REQUEST;
    }
    tkm_output *out = &request->out;
    const tkm_step step = tkm_assistant_next(&server->as.assistant);
    tkm_put_word(out, (uint32_t)step.kind);
    tkm_put_word(out, (uint32_t)step.position);
    tkm_put_word(out, (uint32_t)step.count);
    tkm_put_word(out, server->as.assistant.turn.tokens);
    if (step.kind == TKM_STEP_FEED) {
        size_t size = step.count * sizeof *step.ids;
        memcpy(tkm_reserve(out, size), step.ids, size);
    } else if (step.ids != NULL) {
        tkm_put_ids(out, step.ids, step.count, 0);
    }
    return TKM_OK;
}

static tkm_logit_format get_format(tkm_input *in) {
    tkm_logit_format format;
    format.type = tkm_get_word(in);
    format.scale = tkm_get_float(in);
    format.zero_point = (int32_t)tkm_get_word(in);
    return format;
}

static tkm_status give_in_order(tkm_assistant *assistant, tkm_input *in, tkm_decision *decision) {
    const tkm_logit_format format = get_format(in);
    size_t size = tkm_logit_size(format.type);
    if (in->failed || size == 0 || in->left % size != 0) {
        return TKM_ERR_REQUEST;
    }
    return tkm_assistant_take(assistant, &format, in->at, in->left / size, decision);
}

/* A row's own error ends the turn, and is no error of the request. */
static tkm_status give_sparse(tkm_server *server, tkm_request *request, tkm_decision *decision) {
    tkm_assistant *assistant = &server->as.assistant;
    tkm_input *in = &request->in;
    if (!tkm_assistant_wants_logits(assistant)) {
        return TKM_ERR_ROW;
    }
    if (request->first) {
        const tkm_logit_format format = get_format(in);
        float bound = tkm_get_float(in);
        if (in->failed) {
            return TKM_ERR_REQUEST;
        }
        tkm_assistant_begin_row(assistant, &format, bound);
    } else if (request->job != TKM_JOB_ASSISTANT_ROW) {
        return TKM_ERR_REQUEST;
    }
    tkm_token first = tkm_get_word(in);
    tkm_status status = tkm_feed_sparse(&assistant->stage.asked.row, in, first);
    if (status == TKM_ERR_REQUEST) {
        return status;
    }
    if (status == TKM_OK && !request->last) {
        server->job = TKM_JOB_ASSISTANT_ROW;
        return TKM_OK;
    }
    status = tkm_assistant_finish_row(assistant, decision);
    if (status == TKM_NEED_AGAIN) {
        server->job = TKM_JOB_ASSISTANT_ROW;
    }
    return status < TKM_ERR_ARGUMENT ? status : TKM_OK;
}

tkm_status tkm_op_give(tkm_server *server, tkm_request *request) {
    tkm_decision decision = {.token = TKM_NO_TOKEN};
    tkm_status status = request->options & TKM_SAMPLE_SPARSE
                            ? give_sparse(server, request, &decision)
                            : give_in_order(&server->as.assistant, &request->in, &decision);
    tkm_put_word(&request->out, tkm_assistant_wants_logits(&server->as.assistant));
    if (decision.token != TKM_NO_TOKEN) {
        tkm_put_word(&request->out, decision.token);
        tkm_put_odds(&request->out, decision.odds);
    }
    return status;
}

/* Writes the bytes from `offset` that fit, and lowers `offset` by those that it has passed. */
static void put_from(tkm_output *out, const void *bytes, size_t size, size_t *offset) {
    size_t skipped = tkm_min(*offset, size);
    size_t count = tkm_min(size - skipped, out->left);
    memcpy(tkm_reserve(out, count), (const uint8_t *)bytes + skipped, count);
    *offset -= skipped;
}

tkm_status tkm_op_outcome(tkm_server *server, tkm_request *request) {
    size_t offset = tkm_get_word(&request->in);
    if (!tkm_input_is_complete(&request->in)) {
        return TKM_ERR_REQUEST;
    }
    const tkm_assistant *assistant = &server->as.assistant;
    const tkm_assistant_result *result = &assistant->result;
    const tkm_turn_result turn = tkm_turn_result_of(&assistant->turn);
    const uint32_t facts[] = {
        (uint32_t)result->outcome,
        (uint32_t)result->status,
        tkm_float_bits(result->confidence),
        tkm_float_bits(turn.weakest),
        turn.tokens,
        result->model_calls,
        result->logits,
        (uint32_t)result->text.size,
        result->call_count * assistant->tools.call_size,
    };
    size_t none = 0;
    put_from(&request->out, facts, sizeof facts, &none);
    put_from(&request->out, result->text.data, result->text.size, &offset);
    put_from(&request->out, tkm_area(assistant, TKM_AREA_SCRATCH),
             (size_t)result->call_count * assistant->tools.call_size, &offset);
    return TKM_OK;
}
