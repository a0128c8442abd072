/* The parts of tkm_assistant_give(), for the server, which also takes sparse rows and reports each
 * choice. */
#ifndef TKM_LOOP_H
#define TKM_LOOP_H

#include "assistant_image.h"

typedef struct {
    tkm_token token;
    tkm_odds odds;
} tkm_decision;

/* Whether the last step asked for logits, and they have not all come. The rest need this. */
bool tkm_assistant_wants_logits(const tkm_assistant *assistant);

/* Starts stage.asked.row anew. Ids may be left out of it if their logits are at most `bound`. */
void tkm_assistant_begin_row(tkm_assistant *assistant, const tkm_logit_format *format, float bound);

/* Accepts the row's choice and sets *decision, or ends the turn with the row's error. Returns the
 * row's status: after a TKM_NEED_ one, the same logits are asked for again. */
tkm_status tkm_assistant_finish_row(tkm_assistant *assistant, tkm_decision *decision);

/* tkm_assistant_give(), which sets *decision if these logits lead to a choice. */
tkm_status tkm_assistant_take(tkm_assistant *assistant, const tkm_logit_format *format,
                              const void *logits, size_t count, tkm_decision *decision);

#endif
