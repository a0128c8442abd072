/* The pool that holds every branch's stack frames. A frame always comes after its parent. */
#ifndef TKM_CALL_STACK_H
#define TKM_CALL_STACK_H

#include "pda.h"

TKM_INLINE uint32_t tkm_call_stack_depth(const tkm_matcher *matcher, uint16_t frame) {
    return frame == TKM_NO_FRAME ? 0 : matcher->frames[frame].depth;
}

/* The frame that returns to `caller`, added if it is new; TKM_NO_FRAME if the pool is full. */
uint16_t tkm_call_stack_push(tkm_matcher *matcher, tkm_branch caller);

/* Frees the frames from index `first` up that no trial branch uses. */
void tkm_call_stack_collect(tkm_matcher *matcher, uint32_t first);

#endif
