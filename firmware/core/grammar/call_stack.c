#include "call_stack.h"

uint16_t tkm_call_stack_push(tkm_matcher *matcher, tkm_branch caller) {
    uint32_t index = caller.frame == TKM_NO_FRAME ? 0 : caller.frame + 1u;
    for (; index < matcher->frame_count; index++) {
        const tkm_branch *known = &matcher->frames[index].caller;
        if (known->frame == caller.frame && known->state == caller.state &&
            known->rounds == caller.rounds) {
            return (uint16_t)index;
        }
    }
    if (index == TKM_FRAME_CAPACITY(matcher)) {
        return TKM_NO_FRAME;
    }
    uint16_t depth = (uint16_t)(tkm_call_stack_depth(matcher, caller.frame) + 1);
    matcher->frames[matcher->frame_count++] = (tkm_frame){caller, depth};
    return (uint16_t)index;
}

static bool is_used(const tkm_matcher *matcher, uint32_t frame) {
    for (uint32_t i = frame + 1; i < matcher->frame_count; i++) {
        if (matcher->frames[i].caller.frame == frame) {
            return true;
        }
    }
    for (uint32_t i = 0; i < matcher->trial.count; i++) {
        if (matcher->trial.items[i].frame == frame) {
            return true;
        }
    }
    return false;
}

static void renumber(tkm_branch *branch, uint32_t removed) {
    if (branch->frame != TKM_NO_FRAME && branch->frame > removed) {
        branch->frame--;
    }
}

static void remove_frame(tkm_matcher *matcher, uint32_t frame) {
    matcher->frame_count--;
    for (uint32_t i = frame; i < matcher->frame_count; i++) {
        matcher->frames[i] = matcher->frames[i + 1];
        renumber(&matcher->frames[i].caller, frame);
    }
    for (uint32_t i = 0; i < matcher->trial.count; i++) {
        renumber(&matcher->trial.items[i], frame);
    }
}

/* It goes from the top down, so that a frame's children have gone before the frame is checked. */
void tkm_call_stack_collect(tkm_matcher *matcher, uint32_t first) {
    for (uint32_t frame = matcher->frame_count; frame-- > first;) {
        if (!is_used(matcher, frame)) {
            remove_frame(matcher, frame);
        }
    }
}
