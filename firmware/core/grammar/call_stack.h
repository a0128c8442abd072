/* The pool of stack frames. A frame always comes after its parent. */
#ifndef TKM_FRAMES_H
#define TKM_FRAMES_H

#include "pda.h"

TKM_INLINE uint32_t tkm_frames_depth(const tkm_matcher *matcher, uint16_t frame) {
    return frame == TKM_NO_FRAME ? 0 : matcher->frames[frame].depth;
}

/* The frame that returns to `caller`, added if it is new; TKM_NO_FRAME if the pool is full. */
uint16_t tkm_frames_push(tkm_matcher *matcher, tkm_thread caller);

/* Frees the frames from index `floor` up that no trial thread uses. */
void tkm_frames_collect(tkm_matcher *matcher, uint32_t floor);

#endif
