/* Steps the pushdown automaton (PDA).
 *
 * A grammar can be ambiguous, so the automaton follows several branches at once, each one way to
 * read the text so far. Their call stacks form a tree: frames are immutable, each points to its
 * parent, and equal frames are stored once (hash-consing).
 *
 * The `live` branches stand for the accepted text. A token is tried on a copy of them, the `trial`,
 * whose new frames lie above the live ones in the pool, so a failed trial leaves no trace. */
#ifndef TKM_PDA_H
#define TKM_PDA_H

#include "automaton.h"

#define TKM_NO_FRAME 0xFFFFu

/* In `rounds`: the round in progress is enough to reach the procedure's minimum. */
#define TKM_ROUNDS_MET 0x8000u

typedef struct tkm_branch_ {
    uint16_t state;
    uint16_t rounds; /* finished rounds of a counted procedure, or seen keys: see key_set.h */
    uint16_t frame;
} tkm_branch;

typedef struct tkm_frame_ {
    tkm_branch caller; /* where a return goes; its frame is this one's parent */
    uint16_t depth;
} tkm_frame;

/* Room for a live stack, a trial stack, and the calls of one step. */
#define TKM_FRAME_CAPACITY(matcher) (2 * ((matcher)->nesting + (matcher)->alternatives))

/* The work area holds those frames, and four sets of branches. */
TKM_STATIC_ASSERT(TKM_MATCHER_WORK_SIZE(1, 0, 0) == 2 * sizeof(tkm_frame), frames_fit);
TKM_STATIC_ASSERT(TKM_MATCHER_WORK_SIZE(0, 1, 0) == 2 * sizeof(tkm_frame) + 4 * sizeof(tkm_branch),
                  branches_fit);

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

/* Whether some live branch might take a token as a whole. */
bool tkm_pda_may_take_token(const tkm_matcher *matcher);

#endif
