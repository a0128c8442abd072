/* Steps the pushdown automaton.
 *
 * A branch is one reading of the text so far. Threads share their stacks: frames are immutable,
 * each points to its parent, and equal frames are stored once. A token is tried on the `trial`
 * branches, whose new frames lie above the `live` ones, so a failed trial leaves no trace. */
#ifndef TKM_PDA_H
#define TKM_PDA_H

#include "automaton.h"

#define TKM_NO_FRAME 0xFFFFu

/* In `rounds`: the round in progress is enough to reach the procedure's minimum. */
#define TKM_ROUNDS_MET 0x8000u

typedef struct tkm_branch_ {
    uint16_t state;
    uint16_t rounds; /* finished rounds of a counted procedure */
    uint16_t frame;
} tkm_branch;

typedef struct tkm_frame_ {
    tkm_branch caller; /* where a return goes; its frame is this one's parent */
    uint16_t depth;
} tkm_frame;

/* Room for a live stack, a trial stack, and the calls of one step. */
#define TKM_FRAME_CAPACITY(matcher) (2 * ((matcher)->nesting + (matcher)->alternatives))

/* Makes the trial branches a copy of the live ones. */
void tkm_trial_start(tkm_matcher *matcher);

#define TKM_MAX_CHECKPOINTS 12u

typedef struct {
    tkm_branch branch;
    uint16_t frame_count;
} tkm_checkpoint;

/* Where a trial stood after each of its first bytes, for as long as it had one branch. With it, a
 * text that starts like the last one need not be stepped from its beginning. */
typedef struct {
    tkm_checkpoint places[TKM_MAX_CHECKPOINTS];
    size_t length;
} tkm_checkpoints;

/* Advances the trial over `text` from byte *matched, and sets that to where it stopped.
 * `checkpoints` may be NULL. */
tkm_status tkm_trial_text(tkm_matcher *matcher, tkm_bytes text, size_t *matched,
                          tkm_checkpoints *checkpoints);

/* Takes the trial back to after `matched` bytes or fewer, and returns how many. */
size_t tkm_trial_backtrack(tkm_matcher *matcher, tkm_checkpoints *checkpoints, size_t matched);

/* Adds to the trial what the live branches become by matching `token` as a whole. */
tkm_status tkm_trial_add_token(tkm_matcher *matcher, tkm_token token);

/* The lowest byte above `byte` that the trial might take, or 256. */
uint32_t tkm_trial_next_byte(const tkm_matcher *matcher, uint32_t byte);

/* Makes the trial branches the live ones. */
void tkm_trial_commit(tkm_matcher *matcher);

/* Whether some live branch can return all the way out. */
bool tkm_pda_can_end(const tkm_matcher *matcher);

/* Whether some live branch might take a further byte or token. */
bool tkm_pda_can_go_on(const tkm_matcher *matcher);

#endif
