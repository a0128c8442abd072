/* An assistant: from a sentence, through your model, to a call of one of your functions.
 *
 * Its image, made by `tokmote build --export DIR --assistant FILE`, holds the prompt, the grammar
 * and the sampler's options. docs/firmware.md has a whole program.
 *
 *     tkm_assistant_ask(&assistant, sentence, size);
 *     if (tkm_assistant_run(&assistant, &model) == TKM_OUTCOME_CALL) {
 *         ...act on the call, and if the model should hear what came of it:
 *         tkm_assistant_tell(&assistant, result, result_size);
 *         tkm_assistant_run(&assistant, &model);
 *     }
 *
 * Where a task must not wait for the model, use tkm_assistant_next() and tkm_assistant_give() in
 * place of tkm_assistant_run(). Call one assistant from one task at a time. */
#ifndef TOKMOTE_ASSISTANT_H
#define TOKMOTE_ASSISTANT_H

#include "tokmote/call.h"
#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most ids that the model is fed at once. */
#define TKM_MAX_BATCH 32u

/* The most logits that tkm_assistant_run() asks for at once. */
#define TKM_MAX_LOGITS 64u

/* Options of tkm_assistant_init(). */
#define TKM_ASSISTANT_NO_REWIND  0x1u /* feed the whole prompt for every sentence */
#define TKM_ASSISTANT_NO_FORCING 0x2u /* ask for logits even where the grammar leaves no choice */
#define TKM_ASSISTANT_WHOLE_ROWS 0x4u /* ask for every logit, and not only those of allowed ids */

/* How a turn ended. These values also travel on the wire, and never change. */
typedef enum tkm_outcome {
    TKM_OUTCOME_NONE = 0,      /* it has not */
    TKM_OUTCOME_CALL = 1,      /* with one or more whole calls, and enough confidence to act */
    TKM_OUTCOME_DECLINED = 2,  /* no tool fits */
    TKM_OUTCOME_UNSURE = 3,    /* with calls, but below min_confidence */
    TKM_OUTCOME_TRUNCATED = 4, /* max_tokens came first, or the text outgrew its buffer */
    TKM_OUTCOME_ERROR = 5,     /* `status` says which */
    TKM_OUTCOME_ANSWER = 6     /* a tool's result was answered with no further call */
} tkm_outcome;

typedef struct tkm_assistant_result {
    tkm_outcome outcome;
    tkm_status status;
    tkm_bytes text;       /* what the model wrote after any reasoning, and then a NUL */
    float confidence;     /* as in tkm_turn_result */
    uint32_t call_count;  /* 0 unless the outcome is a call, or unsure */
    uint32_t model_calls; /* how many times the model was asked for logits... */
    uint32_t logits;      /* ...and for how many in all */
} tkm_assistant_result;

/* These values also travel on the wire, and never change. */
typedef enum tkm_step_kind {
    TKM_STEP_DONE = 0,   /* nothing: the turn has ended */
    TKM_STEP_REWIND = 1, /* keep only the first `position` tokens: the fixed prompt */
    TKM_STEP_FEED = 2,   /* take `ids` after your `position` tokens; at 0, start anew */
    TKM_STEP_LOGITS = 3  /* give the next logits: of `ids` or, if NULL, from id `first` up */
} tkm_step_kind;

/* What the model is to do next. `ids` stay valid until the assistant is next called. */
typedef struct tkm_step {
    tkm_step_kind kind;
    const tkm_token *ids;
    size_t count; /* of ids or logits */
    tkm_token first;
    size_t position;
} tkm_step;

/* As in tkm_row_options. All zero stands for float. */
typedef struct tkm_logit_format {
    uint32_t type; /* a tkm_logit_type */
    float scale;
    int32_t zero_point;
} tkm_logit_format;

/* Your model, for tkm_assistant_run(). Each function does the step of its name, and returns false
 * if it cannot, which ends the turn with TKM_ERR_MODEL. */
typedef struct tkm_model {
    bool (*feed)(void *context, const tkm_token *ids, size_t count, size_t position);

    /* Writes `count` logits to `out`: those of `ids` or, if NULL, of the ids from `first` up. */
    bool (*logits)(void *context, void *out, const tkm_token *ids, tkm_token first, size_t count);

    /* Or NULL: the whole prompt is then fed for every sentence. */
    bool (*rewind)(void *context, size_t position);

    void *context;
    tkm_logit_format format; /* `feed` may change it, for a scale that varies by row */
} tkm_model;

typedef struct {
    tkm_encoder encoder;
    tkm_bytes unread, text, after;
    uint8_t escape[6], part, flags;
} tkm_splice_reader_;

typedef struct {
    tkm_row row;
    const tkm_token *ids;
    uint32_t count, given;
} tkm_asked_;

typedef struct tkm_assistant {
    tkm_assistant_result result; /* of the latest turn */
    tkm_turn turn;               /* read it with tkm_turn_result_of(), for more detail */
    float min_confidence;        /* these two start as the image's, and you may change them */
    uint32_t seed;

    /* private */
    const void *image, *grammar_image;
    const struct tkm_assistant_head_ *head;
    uint32_t *work;
    uint32_t position, pending;
    uint8_t options, phase;
    bool has_fixed_prompt, follows_result;
    tkm_logit_format format;
    tkm_tools tools;
    tkm_sampler sampler;
    tkm_grammar grammar;
    tkm_matcher matcher;
    union {
        tkm_splice_reader_ prompt;
        tkm_asked_ asked;
    } stage;
} tkm_assistant;

/* Checks the whole image once. `options` are TKM_ASSISTANT_ bits. An export gives `work_size` as
 * TOKMOTE_ASSISTANT_WORK_SIZE. `vocab`, `image` and `work` must outlive `assistant`, which must not
 * be moved afterwards. After an error, `assistant` cannot be used. */
tkm_status tkm_assistant_init(tkm_assistant *assistant, const tkm_vocab *vocab, const void *image,
                              size_t image_size, uint32_t options, void *work, size_t work_size);

/* Starts a turn with a user's sentence in UTF-8, and forgets all earlier turns, finished or not.
 * `text` must stay valid until logits are first asked for. */
void tkm_assistant_ask(tkm_assistant *assistant, const void *text, size_t size);

/* Starts a further turn, with what the last turn's calls returned. The same holds for `text`.
 * TKM_ERR_NO_CALL: the last outcome was not TKM_OUTCOME_CALL.
 * TKM_ERR_UNSUPPORTED: the model's chat template has no place for a result. */
tkm_status tkm_assistant_tell(tkm_assistant *assistant, const void *text, size_t size);

/* Runs the turn to its end, and returns result.outcome. */
tkm_outcome tkm_assistant_run(tkm_assistant *assistant, const tkm_model *model);

/* Returns the model's next step, and never waits. Do a rewind or a feed before you ask for another
 * step. A request for logits is repeated, less those given, until all have been; the same ones may
 * then be asked for again, and must have the same values: see TKM_MAX_PASSES. */
tkm_step tkm_assistant_next(tkm_assistant *assistant);

/* Takes the first `count` of the logits that the step asks for, aligned for their type.
 * TKM_ERR_ROW: that is more than were asked for, or the format changed within a row. A bad logit or
 * format instead ends the turn. */
tkm_status tkm_assistant_give(tkm_assistant *assistant, const tkm_logit_format *format,
                              const void *logits, size_t count);

/* Copies one of the turn's calls into a tokmote_call of tokmote/tools.h, whose size is `size`.
 * Returns false if there is no such call, or `size` is not that of this image's tools. An unsure
 * call is given too, so that you can ask the user to confirm it. */
bool tkm_assistant_call(const tkm_assistant *assistant, size_t index, void *call, size_t size);

/* Ends any turn with TKM_ERR_MODEL. Call it if the model fails a step or loses its state, so that
 * the next sentence feeds the whole prompt. */
void tkm_assistant_abort(tkm_assistant *assistant);

#ifdef __cplusplus
}
#endif
#endif
