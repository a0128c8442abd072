/* A turn, one step at a time: feed the prompt, then alternate between feeding the model what has
 * been accepted and asking it for logits.
 *
 * Accepted tokens wait in the batch until logits are needed. So a chosen token and the forced text
 * after it cost the model one batch, and a turn's last tokens cost nothing unless a turn follows.
 */
#include "loop.h"

#include "../base/maths.h"
#include "../grammar/trigger.h"
#include "../sampler/logits.h"
#include "outcome.h"
#include "splice.h"

enum {
    PHASE_DONE,
    PHASE_FIXED_PROMPT,
    PHASE_SPLICE,
    PHASE_ROW,   /* logits are awaited. Up to here, the batch goes to the model first. */
    PHASE_FORCE, /* these two add to the batch while it has room */
    PHASE_CHOOSE
};

static tkm_token *batch_of(const tkm_assistant *assistant) {
    return tkm_area(assistant, TKM_AREA_BATCH);
}

static bool may_force(const tkm_assistant *assistant) {
    return !(assistant->options & TKM_ASSISTANT_NO_FORCING);
}

static void end_turn(tkm_assistant *assistant, tkm_status status) {
    assistant->phase = PHASE_DONE;
    tkm_assistant_conclude(assistant, status);
}

static void end_on_error(tkm_assistant *assistant, tkm_status status) {
    if (status >= TKM_ERR_ARGUMENT) {
        end_turn(assistant, status);
    }
}

static void start_turn(tkm_assistant *assistant, size_t splice, tkm_bytes text) {
    const uint32_t *splices = tkm_assistant_find(assistant, TKM_SECTION_SPLICES).words;
    uint8_t *written = (uint8_t *)tkm_area(assistant, TKM_AREA_TEXT);
    assistant->result = (tkm_assistant_result){.text = {written, 0}};
    assistant->format = (tkm_logit_format){0};
    assistant->follows_result = splice > 0;
    tkm_status status = tkm_assistant_start_grammar(assistant);
    if (status == TKM_OK) {
        status = tkm_splice_start(assistant, (const tkm_splice *)splices + splice, text);
    }
    end_on_error(assistant, status);
}

void tkm_assistant_ask(tkm_assistant *assistant, const void *text, size_t size) {
    assistant->phase = PHASE_FIXED_PROMPT;
    assistant->position = assistant->pending = 0;
    tkm_assistant_start_sampler(assistant); /* which has succeeded with these options before */
    start_turn(assistant, 0, (tkm_bytes){text, size});
}

tkm_status tkm_assistant_tell(tkm_assistant *assistant, const void *text, size_t size) {
    if (assistant->result.outcome != TKM_OUTCOME_CALL) {
        return TKM_ERR_NO_CALL;
    }
    /* After the user's splice there is one for each tool, or one for all, or none. */
    size_t count = tkm_assistant_find(assistant, TKM_SECTION_SPLICES).size / sizeof(tkm_splice);
    if (count == 1) {
        return TKM_ERR_UNSUPPORTED;
    }
    size_t tool = tkm_assistant_tool(assistant, assistant->result.call_count - 1);
    assistant->phase = PHASE_SPLICE;
    start_turn(assistant, tkm_min(1 + tool, count - 1), (tkm_bytes){text, size});
    return TKM_OK;
}

void tkm_assistant_abort(tkm_assistant *assistant) {
    assistant->has_fixed_prompt = false;
    end_turn(assistant, TKM_ERR_MODEL);
}

/* Adds an accepted token's piece to the text, and keeps at most the last `kept` bytes of both. */
static tkm_status write_text(tkm_assistant *assistant, tkm_bytes piece, size_t kept) {
    uint8_t *text = (uint8_t *)tkm_area(assistant, TKM_AREA_TEXT);
    size_t *size = &assistant->result.text.size;
    size_t added = tkm_min(piece.size, kept);
    size_t earlier = kept - added;
    if (earlier < *size) {
        memmove(text, text + *size - earlier, earlier);
        *size = earlier;
    }
    if (added >= tkm_area_size(assistant, TKM_AREA_TEXT) - *size) {
        return TKM_ERR_TRUNCATED;
    }
    if (added > 0) {
        memcpy(text + *size, piece.data + piece.size - added, added);
    }
    *size += added;
    return TKM_OK;
}

/* Adds a token to the turn and, unless it ends the text, to the text and the batch. */
static tkm_status accept(tkm_assistant *assistant, tkm_token token) {
    tkm_turn *turn = &assistant->turn;
    tkm_bytes piece = tkm_trigger_visible_text(&assistant->grammar, token);
    size_t kept = tkm_trigger_past_reasoning(&assistant->matcher, piece);
    tkm_status status = tkm_turn_accept(turn, token);
    if (status != TKM_OK || turn->ended) {
        return status;
    }
    batch_of(assistant)[assistant->pending++] = token;
    return write_text(assistant, piece, kept);
}

/* Starts a pass over the row that is asked for. */
TKM_OUTLINE void await_logits(tkm_assistant *assistant) {
    assistant->result.model_calls++;
    assistant->result.logits += assistant->stage.asked.count;
    assistant->phase = PHASE_ROW;
}

void tkm_assistant_begin_row(tkm_assistant *assistant, const tkm_logit_format *format,
                             float bound) {
    tkm_asked_ *asked = &assistant->stage.asked;
    const tkm_row_options options = {.type = format->type,
                                     .scale = format->scale,
                                     .zero_point = format->zero_point,
                                     .sparse = true,
                                     .bound = bound,
                                     .confidence = true};
    tkm_turn_begin_row(&assistant->turn, &asked->row, &options,
                       tkm_area(assistant, TKM_AREA_SCRATCH), assistant->head->row_size);
    asked->given = 0;
    assistant->format = *format;
}

tkm_status tkm_assistant_finish_row(tkm_assistant *assistant, tkm_decision *decision) {
    tkm_asked_ *asked = &assistant->stage.asked;
    tkm_choice choice;
    tkm_status status = tkm_turn_finish_row(&assistant->turn, &asked->row, &choice);
    asked->given = 0;
    if (status == TKM_OK) {
        *decision =
            (tkm_decision){choice.chosen.token, tkm_turn_weigh(&assistant->turn, &asked->row)};
        assistant->phase = PHASE_FORCE;
        end_on_error(assistant, accept(assistant, choice.chosen.token));
    } else if (status == TKM_NEED_AGAIN) {
        await_logits(assistant);
    } else {
        end_on_error(assistant, status);
    }
    return status;
}

/* Begins a row, which lists the allowed ids if they are few. It has the last row's format, so that
 * tkm_assistant_give() seldom has to begin it again. */
static void ask_for_row(tkm_assistant *assistant) {
    static const uint32_t ZERO_LOGIT = 0; /* of any type */
    tkm_asked_ *asked = &assistant->stage.asked;
    tkm_row *row = &asked->row;
    tkm_assistant_begin_row(assistant, &assistant->format, TKM_MINUS_INFINITY);
    bool is_listed = row->listed != NULL;
    bool has_no_choice = is_listed && row->listed_count == 0 && may_force(assistant);
    if (row->status != TKM_OK || has_no_choice || (is_listed && row->marked == TKM_NO_TOKEN)) {
        tkm_decision decision;
        tkm_row_feed(row, &ZERO_LOGIT, row->marked, 1);
        tkm_assistant_finish_row(assistant, &decision);
        return;
    }
    asked->ids = NULL;
    asked->count = assistant->turn.vocab->size;
    if (is_listed && !(assistant->options & TKM_ASSISTANT_WHOLE_ROWS)) {
        asked->ids = row->listed - 1; /* the row has taken the first already */
        asked->count = (uint32_t)row->listed_count + 1;
    }
    await_logits(assistant);
}

/* Accepts as much forced text as the batch has room for. */
TKM_OUTLINE tkm_status force(tkm_assistant *assistant) {
    tkm_token *ids = batch_of(assistant) + assistant->pending;
    size_t count = 0;
    tkm_status status = TKM_OK;
    if (may_force(assistant)) {
        status = tkm_turn_forced(&assistant->turn, ids, TKM_MAX_BATCH - assistant->pending, 0,
                                 &count, tkm_area(assistant, TKM_AREA_SCRATCH),
                                 tkm_area_size(assistant, TKM_AREA_SCRATCH));
    }
    if (status == TKM_OK) {
        assistant->phase = PHASE_CHOOSE;
    }
    for (size_t i = 0; i < count && status < TKM_ERR_ARGUMENT; i++) {
        status = accept(assistant, ids[i]);
    }
    return status;
}

TKM_OUTLINE bool has_ended(const tkm_turn *turn) {
    return tkm_turn_result_of(turn).end_reason != TKM_END_NONE;
}

static void generate(tkm_assistant *assistant) {
    if (has_ended(&assistant->turn)) {
        end_turn(assistant, TKM_OK);
    } else if (assistant->phase == PHASE_FORCE) {
        end_on_error(assistant, force(assistant));
    } else {
        ask_for_row(assistant);
    }
}

static tkm_step feed_step(tkm_assistant *assistant, const tkm_token *ids, size_t count) {
    const tkm_step step = {TKM_STEP_FEED, ids, count, 0, assistant->position};
    assistant->position += (uint32_t)count;
    assistant->pending = 0;
    return step;
}

/* Takes the next batch of the fixed prompt or, for a model that has it already, all of it. */
TKM_OUTLINE tkm_step fixed_step(tkm_assistant *assistant) {
    tkm_section fixed = tkm_assistant_find(assistant, TKM_SECTION_FIXED_IDS);
    const tkm_token *ids = fixed.words + assistant->position;
    size_t left = fixed.size / sizeof *ids - assistant->position;
    size_t count = assistant->has_fixed_prompt ? left : tkm_min(left, TKM_MAX_BATCH);
    tkm_turn_prime(&assistant->turn, ids, count);
    tkm_step step = feed_step(assistant, ids, count);
    if (assistant->has_fixed_prompt) {
        step = (tkm_step){.kind = TKM_STEP_REWIND, .position = count};
    }
    if (count == left) {
        assistant->has_fixed_prompt = !(assistant->options & TKM_ASSISTANT_NO_REWIND);
        assistant->phase = PHASE_SPLICE;
    }
    return step;
}

static tkm_status read_splice(tkm_assistant *assistant) {
    tkm_token *ids = batch_of(assistant);
    tkm_status status = tkm_splice_read(&assistant->stage.prompt, ids, &assistant->pending);
    tkm_turn_prime(&assistant->turn, ids, assistant->pending);
    if (status == TKM_OK) {
        assistant->phase = PHASE_FORCE;
    }
    return status;
}

tkm_step tkm_assistant_next(tkm_assistant *assistant) {
    const tkm_asked_ *asked = &assistant->stage.asked;
    while (assistant->phase != PHASE_DONE) {
        uint32_t phase = assistant->phase;
        if (assistant->pending > (phase > PHASE_ROW ? TKM_MAX_BATCH - 1 : 0)) {
            return feed_step(assistant, batch_of(assistant), assistant->pending);
        }
        if (phase == PHASE_ROW) {
            const tkm_token *ids = asked->ids != NULL ? asked->ids + asked->given : NULL;
            return (tkm_step){TKM_STEP_LOGITS, ids, asked->count - asked->given, asked->given,
                              assistant->position};
        }
        if (phase == PHASE_FIXED_PROMPT) {
            tkm_step step = fixed_step(assistant);
            if (assistant->position > 0) {
                return step;
            }
        } else if (phase == PHASE_SPLICE) {
            end_on_error(assistant, read_splice(assistant));
        } else {
            generate(assistant);
        }
    }
    return (tkm_step){.kind = TKM_STEP_DONE};
}

bool tkm_assistant_wants_logits(const tkm_assistant *assistant) {
    return assistant->phase == PHASE_ROW && assistant->pending == 0;
}

static tkm_status feed_row(tkm_asked_ *asked, const uint8_t *logits, size_t count) {
    tkm_row *row = &asked->row;
    uint32_t first = asked->given;
    asked->given += (uint32_t)count;
    if (asked->ids == NULL) {
        return tkm_row_feed(row, logits, first, count);
    }
    for (size_t i = 0; i < count; i++) {
        tkm_row_feed(row, logits + i * tkm_logit_size(row->options.type), asked->ids[first + i], 1);
    }
    return row->status;
}

tkm_status tkm_assistant_take(tkm_assistant *assistant, const tkm_logit_format *format,
                              const void *logits, size_t count, tkm_decision *decision) {
    tkm_asked_ *asked = &assistant->stage.asked;
    const tkm_logit_format *last = &assistant->format;
    bool is_new_format = format->type != last->type || format->zero_point != last->zero_point ||
                         tkm_float_bits(format->scale) != tkm_float_bits(last->scale);
    if (!tkm_assistant_wants_logits(assistant) || count > asked->count - asked->given ||
        (is_new_format && asked->given > 0)) {
        return TKM_ERR_ROW;
    }
    /* A sparse row that was too shallow has ended, and so has a status. One that needs another pass
     * is still open. */
    if (is_new_format || asked->row.status != TKM_OK) {
        tkm_assistant_begin_row(assistant, format, TKM_MINUS_INFINITY);
    }
    if (feed_row(asked, logits, count) != TKM_OK || asked->given == asked->count) {
        tkm_assistant_finish_row(assistant, decision);
    }
    return TKM_OK;
}

tkm_status tkm_assistant_give(tkm_assistant *assistant, const tkm_logit_format *format,
                              const void *logits, size_t count) {
    tkm_decision decision;
    return tkm_assistant_take(assistant, format, logits, count, &decision);
}
