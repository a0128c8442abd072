/* Drives the loop's steps through a model's callbacks. */
#include "../base/base.h"
#include "tokmote/assistant.h"

/* Room for one request's logits, as whichever type the model writes. */
typedef union {
    float reals[TKM_MAX_LOGITS];
    int32_t words[TKM_MAX_LOGITS];
    int16_t halves[TKM_MAX_LOGITS];
    int8_t bytes[TKM_MAX_LOGITS];
} any_logits;

static bool perform(tkm_assistant *assistant, const tkm_model *model, const tkm_step *step) {
    if (step->kind == TKM_STEP_REWIND) {
        return model->rewind != NULL && model->rewind(model->context, step->position);
    }
    if (step->kind == TKM_STEP_FEED) {
        return model->feed(model->context, step->ids, step->count, step->position);
    }
    any_logits logits;
    size_t count = tkm_min(step->count, TKM_MAX_LOGITS);
    return model->logits(model->context, &logits, step->ids, step->first, count) &&
           tkm_assistant_give(assistant, &model->format, &logits, count) == TKM_OK;
}

tkm_outcome tkm_assistant_run(tkm_assistant *assistant, const tkm_model *model) {
    assistant->has_fixed_prompt &= model->rewind != NULL;
    for (;;) {
        tkm_step step = tkm_assistant_next(assistant);
        if (step.kind == TKM_STEP_DONE) {
            return assistant->result.outcome;
        }
        if (!perform(assistant, model, &step)) {
            tkm_assistant_abort(assistant);
        }
    }
}
