#include "pda.h"

#include "call_stack.h"
#include "key_set.h"

#define WHOLE_TOKEN 256u

/* One step of a set of branches over a byte or, if `byte` is WHOLE_TOKEN, over `token`. */
typedef struct {
    tkm_matcher *matcher;
    tkm_branches_ *arrivals;
    uint32_t byte;
    tkm_token token;
    bool overflowed;
} step;

static void copy_branches(tkm_branches_ *to, const tkm_branches_ *from) {
    for (uint32_t i = 0; i < from->count; i++) {
        to->items[i] = from->items[i];
    }
    to->count = from->count;
}

/* Whether a branch in `state` on top of `frame` can finish within the nesting limit. Looking this
 * far ahead means that the limit never leads the text into a dead end. */
TKM_BULKY_INLINE bool can_finish(const tkm_matcher *matcher, uint32_t state, uint16_t frame) {
    uint32_t need = tkm_state_need(matcher->grammar, state);
    return tkm_call_stack_depth(matcher, frame) + need <= matcher->nesting;
}

/* Whether `branch` makes `other` redundant. Once both have their minimum of rounds, the one with
 * fewer rounds behind it can match all that the other can. Seen keys never differ between two
 * branches in one place, since a text spells its keys in only one way. */
static bool covers(tkm_branch branch, tkm_branch other) {
    bool both_met = (branch.rounds & other.rounds & TKM_ROUNDS_MET) != 0;
    return branch.state == other.state && branch.frame == other.frame &&
           (both_met ? branch.rounds <= other.rounds : branch.rounds == other.rounds);
}

/* Takes a branch that has just followed an edge through the gate there, if there is one. */
TKM_INLINE bool clears_gate(step *move, tkm_branch *branch) {
    if (branch->state < move->matcher->grammar->first_gate) {
        return true;
    }
    tkm_status status = tkm_gate_pass(move->matcher, branch);
    move->overflowed |= status == TKM_ERR_ALTERNATIVES;
    return status == TKM_OK;
}

static void add_branch(step *move, tkm_branches_ *set, tkm_branch branch) {
    if (!clears_gate(move, &branch) || !can_finish(move->matcher, branch.state, branch.frame)) {
        return;
    }
    for (tkm_branch *known = set->items; known < set->items + set->count; known++) {
        if (covers(*known, branch)) {
            return;
        }
        /* An entered branch may have been stepped already, so only an arrival is replaced. */
        if (set == move->arrivals && covers(branch, *known)) {
            *known = branch;
            return;
        }
    }
    if (set->count == move->matcher->alternatives) {
        move->overflowed = true;
    } else {
        set->items[set->count++] = branch;
    }
}

static bool can_start(const step *move, const tkm_procedure *procedure) {
    return move->byte == WHOLE_TOKEN ? tkm_procedure_starts_with_token(procedure)
                                     : tkm_bit(procedure->first_bytes, move->byte);
}

/* The `rounds` of a branch that starts a round of `procedure`, after `finished` others. */
TKM_INLINE uint16_t rounds_at_start(const tkm_procedure *procedure, uint32_t finished) {
    if (finished + 1 < tkm_procedure_min_rounds(procedure)) {
        return (uint16_t)finished;
    }
    return (uint16_t)(TKM_ROUNDS_MET | (tkm_procedure_max_rounds(procedure) == 0 ? 0 : finished));
}

static void start_round(step *move, const tkm_procedure *procedure, uint32_t finished,
                        uint16_t frame) {
    tkm_branch branch = {tkm_procedure_entry(procedure), rounds_at_start(procedure, finished),
                         frame};
    add_branch(move, &move->matcher->entered, branch);
}

static void call(step *move, const tkm_procedure *procedure, tkm_branch caller) {
    tkm_matcher *matcher = move->matcher;
    if (caller.state == TKM_TAIL_CALL) {
        start_round(move, procedure, 0, caller.frame);
    } else if (tkm_call_stack_depth(matcher, caller.frame) < matcher->nesting &&
               clears_gate(move, &caller) && can_finish(matcher, caller.state, caller.frame)) {
        uint16_t frame = tkm_call_stack_push(matcher, caller);
        if (frame == TKM_NO_FRAME) {
            move->overflowed = true;
        } else {
            start_round(move, procedure, 0, frame);
        }
    }
}

/* How many rounds the branch has finished once it takes an AGAIN link. */
static uint32_t rounds_after(tkm_branch branch) {
    return (branch.rounds & TKM_MAX_ROUNDS) + 1u;
}

/* The same, except that without a maximum, counting stops at the minimum. */
TKM_INLINE uint32_t rounds_finished(const tkm_procedure *procedure, tkm_branch branch) {
    bool uncounted = tkm_procedure_max_rounds(procedure) == 0 && (branch.rounds & TKM_ROUNDS_MET);
    return uncounted ? tkm_procedure_min_rounds(procedure) : rounds_after(branch);
}

TKM_INLINE bool has_round_left(const tkm_procedure *procedure, tkm_branch branch) {
    uint32_t most = tkm_procedure_max_rounds(procedure);
    return most == 0 || rounds_after(branch) < most;
}

static const tkm_procedure *procedure_of(const tkm_grammar *grammar, uint32_t link) {
    return &grammar->procedures[tkm_link_operand(link)];
}

/* Whether `link` starts a round of its procedure for this branch. */
static bool enters(const tkm_grammar *grammar, uint32_t link, tkm_branch branch) {
    if (tkm_link_kind_of(link) != TKM_LINK_AGAIN) {
        return tkm_link_kind_of(link) == TKM_LINK_CALL;
    }
    return has_round_left(procedure_of(grammar, link), branch);
}

static void follow_link(step *move, uint32_t link, tkm_branch branch) {
    const tkm_grammar *grammar = move->matcher->grammar;
    tkm_branch after = {tkm_edge_target(link), branch.rounds, branch.frame};
    tkm_link_kind kind = tkm_link_kind_of(link);
    if (enters(grammar, link, branch) && can_start(move, procedure_of(grammar, link))) {
        const tkm_procedure *procedure = procedure_of(grammar, link);
        if (kind == TKM_LINK_CALL) {
            call(move, procedure, after);
        } else {
            start_round(move, procedure, rounds_finished(procedure, branch), branch.frame);
        }
    } else if (kind == TKM_LINK_TOKEN && move->byte == WHOLE_TOKEN &&
               tkm_set_has(grammar, tkm_link_operand(link), move->token)) {
        add_branch(move, move->arrivals, after);
    }
}

static bool can_return(const tkm_grammar *grammar, tkm_branch branch) {
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, branch.state, &room);
    for (const uint32_t *link = edges.links; link < edges.end; link++) {
        tkm_link_kind kind = tkm_link_kind_of(*link);
        if (kind == TKM_LINK_RETURN ||
            (kind == TKM_LINK_AGAIN && (branch.rounds & TKM_ROUNDS_MET))) {
            return true;
        }
    }
    return false;
}

/* Replaces `branch` with its caller, if it has one and may return now. */
static bool return_to_caller(const tkm_matcher *matcher, tkm_branch *branch) {
    if (branch->frame == TKM_NO_FRAME || !can_return(matcher->grammar, *branch)) {
        return false;
    }
    *branch = matcher->frames[branch->frame].caller;
    return true;
}

static void step_branch(step *move, tkm_branch branch) {
    do {
        uint32_t room = 0;
        tkm_edges edges = tkm_edges_of(move->matcher->grammar, branch.state, &room);
        for (const uint32_t *range = edges.ranges; range < edges.links; range++) {
            if (move->byte < tkm_range_low(*range)) {
                break;
            }
            if (move->byte <= tkm_range_high(*range)) {
                tkm_branch after = {tkm_edge_target(*range), branch.rounds, branch.frame};
                add_branch(move, move->arrivals, after);
            }
        }
        for (const uint32_t *link = edges.links; link < edges.end; link++) {
            follow_link(move, *link, branch);
        }
    } while (return_to_caller(move->matcher, &branch));
}

/* Steps each branch of `from`, and then those that they start by entering a procedure.
 * `entered` only grows, so the work is bounded even if the image loops without reading. */
static tkm_status step_all(step *move, const tkm_branches_ *from) {
    tkm_branches_ *entered = &move->matcher->entered;
    entered->count = 0;
    for (uint32_t i = 0; i < from->count; i++) {
        step_branch(move, from->items[i]);
    }
    for (uint32_t i = 0; i < entered->count; i++) {
        step_branch(move, entered->items[i]);
    }
    return move->overflowed ? TKM_ERR_ALTERNATIVES : TKM_OK;
}

TKM_INLINE bool is_short_of_frames(const tkm_matcher *matcher) {
    return TKM_FRAME_CAPACITY(matcher) - matcher->frame_count < matcher->alternatives;
}

static void make_room_for_step(tkm_matcher *matcher) {
    if (is_short_of_frames(matcher)) {
        tkm_call_stack_collect(matcher, matcher->live_frames);
    }
}

/* The range of a plain state that has `byte`, or NULL. */
TKM_INLINE const uint32_t *range_with(tkm_edges edges, uint32_t byte) {
    for (const uint32_t *range = edges.ranges; range < edges.links; range++) {
        if (byte <= tkm_range_high(*range)) {
            return byte >= tkm_range_low(*range) ? range : NULL;
        }
    }
    return NULL;
}

/* The common case, a lone branch in a plain state. Returns false if the byte is refused. */
TKM_INLINE bool step_plain(const tkm_matcher *matcher, tkm_branch *branch, uint32_t byte) {
    const tkm_grammar *grammar = matcher->grammar;
    if (branch->state >= grammar->state_count && tkm_literal_byte(grammar, branch->state) != byte) {
        return false;
    }
    uint32_t room = 0;
    const uint32_t *range = range_with(tkm_edges_of(grammar, branch->state, &room), byte);
    if (range == NULL || !can_finish(matcher, tkm_edge_target(*range), branch->frame)) {
        return false;
    }
    branch->state = tkm_edge_target(*range);
    return true;
}

void tkm_trial_start(tkm_matcher *matcher) {
    copy_branches(&matcher->trial, &matcher->live);
    matcher->frame_count = matcher->live_frames;
}

/* Steps any number of branches over one byte. Sets *taken unless all of them refuse it. */
static tkm_status step_generally(tkm_matcher *matcher, uint32_t byte, bool *taken) {
    make_room_for_step(matcher);
    matcher->next.count = 0;
    step move = {matcher, &matcher->next, byte, TKM_NO_TOKEN, false};
    tkm_status status = step_all(&move, &matcher->trial);
    *taken = status == TKM_OK && matcher->next.count > 0;
    if (*taken) {
        tkm_branches_ before = matcher->trial;
        matcher->trial = matcher->next;
        matcher->next = before;
    }
    return status;
}

/* Saves the trial after `matched` bytes, if it has one branch and every earlier byte was saved. */
TKM_BULKY_INLINE void save_checkpoint(tkm_checkpoints *checkpoints, const tkm_matcher *matcher,
                                      size_t matched) {
    if (checkpoints != NULL && checkpoints->length + 1 == matched &&
        matched <= TKM_MAX_CHECKPOINTS && matcher->trial.count == 1) {
        checkpoints->places[checkpoints->length++] =
            (tkm_checkpoint){matcher->trial.items[0], (uint16_t)matcher->frame_count};
    }
}

/* What stays the same while a lone branch goes through the rounds of a counted procedure, such as
 * the characters of a string with a maxLength. */
typedef struct {
    const tkm_procedure *procedure;
    tkm_edges entry;
    uint32_t state;   /* between two rounds, or NO_STATE while this is not filled in */
    uint32_t closing; /* the one byte that the caller can take */
} round_loop;

#define NO_STATE 0xFFFFFFFFu

/* Fills in *rounds and returns true, if the lone branch can only start another round in a plain
 * state, or return to a caller that wants one certain byte. */
TKM_INLINE bool find_loop(const tkm_matcher *matcher, round_loop *rounds) {
    const tkm_grammar *grammar = matcher->grammar;
    const tkm_branch *lone = matcher->trial.items;
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, lone->state, &room);
    if (edges.end != edges.ranges + 1 || edges.links != edges.ranges ||
        tkm_link_kind_of(*edges.links) != TKM_LINK_AGAIN || lone->frame == TKM_NO_FRAME ||
        is_short_of_frames(matcher)) {
        return false;
    }
    const tkm_procedure *procedure = procedure_of(grammar, *edges.links);
    uint32_t entry = tkm_procedure_entry(procedure);
    uint32_t caller = matcher->frames[lone->frame].caller.state;
    if (caller < grammar->state_count || entry >= grammar->state_count ||
        !tkm_state_is_plain(grammar, entry) || !can_finish(matcher, entry, lone->frame)) {
        return false;
    }
    *rounds = (round_loop){procedure, tkm_edges_of(grammar, entry, &room), lone->state,
                           tkm_literal_byte(grammar, caller)};
    return true;
}

/* Starts the next round with a byte that the caller cannot take. Returns false if it is refused. */
TKM_INLINE bool step_round(const tkm_matcher *matcher, const round_loop *rounds, uint32_t byte) {
    tkm_branch *lone = matcher->trial.items;
    if (!has_round_left(rounds->procedure, *lone) ||
        !tkm_bit(rounds->procedure->first_bytes, byte)) {
        return false;
    }
    const uint32_t *range = range_with(rounds->entry, byte);
    if (range == NULL || (tkm_edge_target(*range) != lone->state &&
                          !can_finish(matcher, tkm_edge_target(*range), lone->frame))) {
        return false;
    }
    lone->rounds = rounds_at_start(rounds->procedure, rounds_finished(rounds->procedure, *lone));
    lone->state = tkm_edge_target(*range);
    return true;
}

/* Steps a lone branch over `text` from byte *matched, and advances that. Returns true if it stops
 * at a byte that needs the general step. The smallest build leaves all rounds to that. */
TKM_OUTLINE bool step_lone(const tkm_matcher *matcher, const tkm_bytes *text, size_t *matched,
                           tkm_checkpoints *checkpoints) {
    tkm_branch *lone = matcher->trial.items;
    round_loop rounds = {NULL, {NULL, NULL, NULL}, NO_STATE, 0};
    while (*matched < text->size) {
        const uint32_t byte = text->data[*matched];
        if (lone->state != rounds.state && tkm_state_is_plain(matcher->grammar, lone->state)) {
            if (!step_plain(matcher, lone, byte)) {
                break;
            }
        } else if (TOKMOTE_GREEDY_ONLY ||
                   (lone->state != rounds.state && !find_loop(matcher, &rounds)) ||
                   byte == rounds.closing) {
            return true;
        } else if (!step_round(matcher, &rounds, byte)) {
            break;
        }
        save_checkpoint(checkpoints, matcher, ++*matched);
    }
    return false;
}

tkm_status tkm_trial_text(tkm_matcher *matcher, tkm_bytes text, size_t *matched,
                          tkm_checkpoints *checkpoints) {
    while (matcher->trial.count == 1 ? step_lone(matcher, &text, matched, checkpoints)
                                     : *matched < text.size) {
        if (checkpoints != NULL && is_short_of_frames(matcher)) {
            checkpoints->length = 0; /* its frames are about to move */
        }
        bool taken = false;
        tkm_status status = step_generally(matcher, text.data[*matched], &taken);
        if (!taken) {
            return status;
        }
        save_checkpoint(checkpoints, matcher, ++*matched);
    }
    return TKM_OK;
}

size_t tkm_trial_backtrack(tkm_matcher *matcher, tkm_checkpoints *checkpoints, size_t matched) {
    checkpoints->length = tkm_min(checkpoints->length, matched);
    if (checkpoints->length == 0) {
        tkm_trial_start(matcher);
    } else {
        const tkm_checkpoint *place = &checkpoints->places[checkpoints->length - 1];
        matcher->trial.items[0] = place->branch;
        matcher->trial.count = 1;
        matcher->frame_count = place->frame_count;
    }
    return checkpoints->length;
}

tkm_status tkm_trial_add_token(tkm_matcher *matcher, tkm_token token) {
    make_room_for_step(matcher);
    step move = {matcher, &matcher->trial, WHOLE_TOKEN, token, false};
    return step_all(&move, &matcher->live);
}

/* The lowest byte from `from` that the branch might take without returning; at most `limit`. */
static uint32_t lowest_byte(const tkm_grammar *grammar, tkm_branch branch, uint32_t from,
                            uint32_t limit) {
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, branch.state, &room);
    for (const uint32_t *range = edges.ranges; range < edges.links; range++) {
        if (tkm_range_high(*range) >= from && tkm_range_low(*range) < limit) {
            limit = tkm_range_low(*range) > from ? tkm_range_low(*range) : from;
        }
    }
    for (const uint32_t *link = edges.links; link < edges.end; link++) {
        if (!enters(grammar, *link, branch)) {
            continue;
        }
        const uint32_t *first_bytes = procedure_of(grammar, *link)->first_bytes;
        for (uint32_t byte = from; byte < limit; byte++) {
            uint32_t rest = first_bytes[byte / 32] >> (byte % 32);
            limit = rest & 1 ? byte : limit;
            byte |= rest == 0 ? 31 : 0; /* skips the rest of an empty word */
        }
    }
    return limit;
}

uint32_t tkm_trial_next_byte(const tkm_matcher *matcher, uint32_t byte) {
    uint32_t lowest = 256;
    for (uint32_t i = 0; i < matcher->trial.count; i++) {
        tkm_branch branch = matcher->trial.items[i];
        do {
            lowest = lowest_byte(matcher->grammar, branch, byte + 1, lowest);
        } while (return_to_caller(matcher, &branch));
    }
    return lowest;
}

void tkm_trial_commit(tkm_matcher *matcher) {
    tkm_call_stack_collect(matcher, 0);
    copy_branches(&matcher->live, &matcher->trial);
    matcher->live_frames = matcher->frame_count;
}

bool tkm_pda_can_end(const tkm_matcher *matcher) {
    for (uint32_t i = 0; i < matcher->live.count; i++) {
        tkm_branch branch = matcher->live.items[i];
        while (return_to_caller(matcher, &branch)) {
        }
        if (branch.frame == TKM_NO_FRAME && can_return(matcher->grammar, branch)) {
            return true;
        }
    }
    return false;
}

static bool can_read(const tkm_grammar *grammar, tkm_branch branch) {
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, branch.state, &room);
    for (const uint32_t *link = edges.links; link < edges.end; link++) {
        if (tkm_link_kind_of(*link) == TKM_LINK_TOKEN || enters(grammar, *link, branch)) {
            return true;
        }
    }
    return edges.ranges < edges.links;
}

bool tkm_pda_can_go_on(const tkm_matcher *matcher) {
    for (uint32_t i = 0; i < matcher->live.count; i++) {
        tkm_branch branch = matcher->live.items[i];
        do {
            if (can_read(matcher->grammar, branch)) {
                return true;
            }
        } while (return_to_caller(matcher, &branch));
    }
    return false;
}

static bool has_token_link(const tkm_grammar *grammar, tkm_branch branch) {
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, branch.state, &room);
    for (const uint32_t *link = edges.links; link < edges.end; link++) {
        if (tkm_link_kind_of(*link) == TKM_LINK_TOKEN ||
            (enters(grammar, *link, branch) &&
             tkm_procedure_starts_with_token(procedure_of(grammar, *link)))) {
            return true;
        }
    }
    return false;
}

bool tkm_pda_may_take_token(const tkm_matcher *matcher) {
    for (uint32_t i = 0; i < matcher->live.count; i++) {
        tkm_branch branch = matcher->live.items[i];
        do {
            if (has_token_link(matcher->grammar, branch)) {
                return true;
            }
        } while (return_to_caller(matcher, &branch));
    }
    return false;
}
