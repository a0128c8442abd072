/* Makes a user's library calls on an emulated board, and counts their instructions.
 *
 * chip.py sends a request and then its data, and reads a reply. The work areas are as large as an
 * export makes them. To count another call, add a function to CALLS, and its name to chip.py. */
#include "../core/base/base.h"
#include "../core/sampler/logits.h"
#include "../core/sampler/options.h"
#include "runtime.h"
#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

#define DATA_SIZE (128u * 1024u) /* as in chip.py */

typedef struct {
    uint32_t call, data_size, arguments[4];
} request;

typedef struct {
    uint32_t instructions, status, result;
} reply;

static union {
    request request;
    uint8_t bytes[sizeof(request) + DATA_SIZE];
} input;
static reply output;

static const void *const data = input.bytes + sizeof(request);

static tkm_vocab vocab;
static tkm_grammar grammar;
static tkm_matcher matcher;
static tkm_sampler sampler;
static tkm_turn turn;
static tkm_row row;
static uint32_t grammar_image[4096], matcher_work[1024], sampler_work[1024], row_work[4096];

static tkm_status open_vocab(const uint32_t *arguments) {
    return tkm_vocab_open(&vocab, board_images_start, arguments[0]);
}

static tkm_status open_trusted_vocab(const uint32_t *arguments) {
    return tkm_vocab_open_trusted(&vocab, board_images_start, arguments[0]);
}

/* The data are ids, which are decoded one to a call. The result is the size of their text. */
static tkm_status decode(const uint32_t *arguments) {
    const tkm_token *token = data, *end = token + arguments[0];
    tkm_status status = TKM_OK;
    tkm_decoder decoder;
    tkm_decoder_init(&decoder, &vocab, 0);
    for (output.result = 0; token != end && status == TKM_OK; token++) {
        uint8_t text[128];
        tkm_progress done;
        status = tkm_decoder_feed(&decoder, text, sizeof text, token, 1, &done);
        output.result += (uint32_t)done.written;
    }
    return status;
}

/* The data are text. The result is the sum of its ids. */
static tkm_status encode(const uint32_t *arguments) {
    static tkm_token ids[DATA_SIZE / 2];
    const size_t room = sizeof ids / sizeof *ids;
    tkm_encoder encoder;
    tkm_progress fed = {0, 0}, finished = {0, 0};
    tkm_status status =
        tkm_encoder_init(&encoder, &vocab, 0, row_work, tkm_encoder_work_size(&vocab, 256));
    if (status == TKM_OK) {
        status = tkm_encoder_feed(&encoder, ids, room, data, arguments[0], &fed);
    }
    if (status == TKM_OK) {
        status = tkm_encoder_finish(&encoder, ids + fed.written, room - fed.written, &finished);
    }
    output.result = 0;
    for (size_t i = 0; i < fed.written + finished.written; i++) {
        output.result += ids[i];
    }
    return status;
}

/* The data are pairs of words: an option's key, and its value. */
static tkm_status set_sampler(const uint32_t *arguments) {
    tkm_sampler_config config = tkm_sampler_defaults(&vocab);
    const uint32_t *pair = data;
    for (uint32_t i = 0; i < arguments[0]; i++, pair += 2) {
        if (!tkm_options_store(&config, pair[0], pair[1])) {
            return TKM_ERR_ARGUMENT;
        }
    }
    tkm_turn_init(&turn, &vocab, &sampler, NULL, &(tkm_turn_options){0});
    return tkm_sampler_init(&sampler, &config, vocab.size, sampler_work, sizeof sampler_work);
}

/* The data are the image. The arguments are the nesting and the alternatives. */
static tkm_status set_grammar(const uint32_t *arguments) {
    size_t size = tkm_min(input.request.data_size, sizeof grammar_image);
    memcpy(grammar_image, data, size);
    tkm_status status = tkm_grammar_open(&grammar, &vocab, grammar_image, size);
    if (status == TKM_OK) {
        status = tkm_matcher_init(&matcher, &grammar, arguments[0], arguments[1], matcher_work,
                                  sizeof matcher_work);
    }
    tkm_turn_init(&turn, &vocab, &sampler, &matcher, &(tkm_turn_options){0});
    return status;
}

/* The data are a row's header, as on the wire. The arguments are its work size, and `stats`. */
static tkm_status begin_row(const uint32_t *arguments) {
    const struct {
        uint32_t type;
        float scale;
        int32_t zero_point;
    } *header = data;
    const tkm_row_options options = {.type = header->type,
                                     .scale = header->scale,
                                     .zero_point = header->zero_point,
                                     .stats = arguments[1] != 0};
    return tkm_turn_begin_row(&turn, &row, &options, row_work, arguments[0]);
}

/* The data are logits. The arguments are the first id, the count, and how many to feed at once. */
static tkm_status feed_row(const uint32_t *arguments) {
    const uint8_t *logits = data;
    const size_t step = arguments[2];
    const size_t step_size = step * tkm_logit_size(row.options.type);
    const tkm_token end = arguments[0] + arguments[1];
    tkm_status status = TKM_OK;
    for (tkm_token id = arguments[0]; id < end; id += step, logits += step_size) {
        status = tkm_row_feed(&row, logits, id, tkm_min(step, end - id));
    }
    return status;
}

static tkm_status finish_row(const uint32_t *arguments) {
    (void)arguments;
    tkm_choice choice;
    tkm_status status = tkm_turn_finish_row(&turn, &row, &choice);
    output.result = status == TKM_OK ? choice.chosen.token : TKM_NO_TOKEN;
    return status;
}

static tkm_status accept(const uint32_t *arguments) {
    return tkm_turn_accept(&turn, arguments[0]);
}

static tkm_status (*const CALLS[])(const uint32_t *) = {
    open_vocab, set_sampler, set_grammar,        begin_row, feed_row,
    finish_row, accept,      open_trusted_vocab, decode,    encode,
};

/* The host waits for each reply, so nothing arrives after a request's data. */
static void receive(void) {
    for (size_t size = 0;
         size < sizeof(request) || size < sizeof(request) + input.request.data_size;) {
        const uint8_t *bytes = NULL;
        size_t count = link_read(&bytes);
        memcpy(input.bytes + size, bytes, count);
        size += count;
    }
}

int main(void) {
    link_open();
    for (;;) {
        receive();
        board_meter_start();
        output.status = (uint32_t)CALLS[input.request.call](input.request.arguments);
        output.instructions = board_meter_stop();
        link_write((const uint8_t *)&output, sizeof output);
    }
}
