#include "tool_call.h"

#include "tokmote/images.h"

#define MAX_TOKENS 256u
#define CHUNK      32u

static tkm_vocab vocab;
static tkm_grammar grammar;
static tkm_sampler sampler;
static tkm_matcher matcher;
static tkm_turn turn;

static uint32_t sampler_work[TOKMOTE_WORDS(TOKMOTE_SAMPLER_WORK_SIZE)];
static uint32_t matcher_work[TOKMOTE_WORDS(TOKMOTE_GRAMMAR_TOOLS_WORK_SIZE)];

/* The prompt is read before the first row, so the two can share memory. */
static union {
    uint32_t encoder[TOKMOTE_WORDS(TOKMOTE_ENCODER_WORK_SIZE)];
    uint32_t row[TOKMOTE_WORDS(TOKMOTE_ROW_WORK_SIZE)];
} scratch;

bool tool_call_open(void) {
    if (TOKMOTE_GREEDY_ONLY) { /* the images are linked in, so a small chip can skip the checks */
        return tkm_vocab_open_trusted(&vocab, tokmote_vocab, sizeof tokmote_vocab) == TKM_OK &&
               tkm_grammar_open_trusted(&grammar, &vocab, tokmote_grammar_tools,
                                        sizeof tokmote_grammar_tools) == TKM_OK;
    }
    return tkm_vocab_open(&vocab, tokmote_vocab, sizeof tokmote_vocab) == TKM_OK &&
           tkm_grammar_open(&grammar, &vocab, tokmote_grammar_tools,
                            sizeof tokmote_grammar_tools) == TKM_OK;
}

static bool start_turn(uint32_t seed) {
    tkm_sampler_config config = tkm_sampler_defaults(&vocab);
    config.seed = seed;
    if (config.asks_for_top_k || config.top_k > TOKMOTE_TOP_K) {
        config.top_k = TOKMOTE_TOP_K;
    }
    if (TOKMOTE_GREEDY_ONLY) {
        config.temp = 0;
        config.repeat_last_n = 0;
    }
    if (tkm_sampler_init(&sampler, &config, vocab.size, sampler_work, sizeof sampler_work) !=
            TKM_OK ||
        tkm_matcher_init(&matcher, &grammar, TOKMOTE_NESTING, TOKMOTE_ALTERNATIVES, matcher_work,
                         sizeof matcher_work) != TKM_OK) {
        return false;
    }
    const tkm_turn_options options = {.max_tokens = MAX_TOKENS};
    tkm_turn_init(&turn, &vocab, &sampler, &matcher, &options);
    return true;
}

/* The whole prompt is trusted here, so it may spell control tokens. Feed any text that a user or a
 * tool wrote into this same encoder with tkm_encoder_feed_untrusted(). */
static bool read_prompt(const uint8_t *text, size_t size) {
    tkm_encoder encoder;
    tkm_status status = tkm_encoder_init(&encoder, &vocab, TKM_ENCODE_PARSE_SPECIAL,
                                         scratch.encoder, sizeof scratch.encoder);
    for (bool more = status == TKM_OK; more;) {
        tkm_token ids[CHUNK];
        tkm_progress done;
        bool finishing = size == 0;
        status = finishing ? tkm_encoder_finish(&encoder, ids, CHUNK, &done)
                           : tkm_encoder_feed(&encoder, ids, CHUNK, text, size, &done);
        text += done.read;
        size -= done.read;
        tkm_turn_prime(&turn, ids, done.written);
        for (size_t i = 0; i < done.written; i++) {
            model_feed(ids[i]);
        }
        more = status == TKM_OUTPUT_FULL || (status == TKM_OK && !finishing);
    }
    return status == TKM_OK;
}

/* The row streams through a small buffer, and is never stored. */
static void feed_row(tkm_row *row) {
    tkm_status status = TKM_OK;
    for (tkm_token first = 0; first < vocab.size && status == TKM_OK; first += CHUNK) {
        float logits[CHUNK];
        size_t count = vocab.size - first < CHUNK ? vocab.size - first : CHUNK;
        model_logits(logits, first, count);
        status = tkm_row_feed(row, logits, first, count);
    }
}

/* Only top-k off and top-n-sigma ever ask for the row again. */
static bool choose(tkm_choice *choice) {
    const tkm_row_options options = {.type = TKM_LOGITS_F32};
    tkm_row row;
    if (tkm_turn_begin_row(&turn, &row, &options, scratch.row, sizeof scratch.row) != TKM_OK) {
        return false;
    }
    tkm_status status = TKM_NEED_AGAIN;
    while (status == TKM_NEED_AGAIN) {
        feed_row(&row);
        status = tkm_turn_finish_row(&turn, &row, choice);
    }
    return status == TKM_OK;
}

size_t tool_call_run(uint8_t *reply, size_t capacity, const uint8_t *prompt, size_t prompt_size,
                     uint32_t seed) {
    if (!start_turn(seed) || !read_prompt(prompt, prompt_size)) {
        return 0;
    }
    tkm_decoder decoder;
    tkm_decoder_init(&decoder, &vocab, 0);
    tkm_decoder_keep(&decoder, grammar.markers, grammar.marker_count);
    size_t size = 0;
    while (tkm_turn_result_of(&turn).end_reason == TKM_END_NONE) {
        tkm_choice choice;
        if (!choose(&choice)) {
            return 0;
        }
        tkm_token token = choice.chosen.token;
        tkm_progress done;
        if (tkm_turn_accept(&turn, token) != TKM_OK ||
            tkm_decoder_feed(&decoder, reply + size, capacity - size, &token, 1, &done) != TKM_OK) {
            return 0;
        }
        size += done.written;
        model_feed(token);
    }
    return tkm_turn_result_of(&turn).end_reason == TKM_END_COMPLETE ? size : 0;
}
