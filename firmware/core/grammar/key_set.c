#include "key_set.h"

#include "call_stack.h"

/* The branch or cell whose `rounds` is word `index` of the bitmap. Opening an image cannot prove
 * that the cells are there, so the walk stops at the bottom of the stack. */
TKM_INLINE const tkm_branch *holder_of(const tkm_matcher *matcher, const tkm_branch *branch,
                                       uint32_t index) {
    for (; index > 0 && branch->frame != TKM_NO_FRAME; index--) {
        branch = &matcher->frames[branch->frame].caller;
    }
    return branch;
}

/* Bits run down from the top of word 0, where the first is TKM_ROUNDS_MET and the second key 0. */
TKM_INLINE uint32_t word_of(uint32_t key) {
    return (key + 1) / TKM_KEYS_PER_WORD;
}

TKM_INLINE uint32_t bit_of(uint32_t key) {
    return TKM_ROUNDS_MET >> (key + 1) % TKM_KEYS_PER_WORD;
}

/* How many of the keys from `first` to before `end` the branch has seen. */
static uint32_t count_seen(const tkm_matcher *matcher, const tkm_branch *branch, uint32_t first,
                           uint32_t end) {
    uint32_t count = 0;
    for (uint32_t key = first; key < end; key++) {
        count += (holder_of(matcher, branch, word_of(key))->rounds & bit_of(key)) != 0;
    }
    return count;
}

TKM_INLINE uint32_t count_optional(const tkm_matcher *matcher, const tkm_branch *branch,
                                   const tkm_key_set *set) {
    return count_seen(matcher, branch, tkm_key_set_get(set, TKM_KEYS_REQUIRED),
                      tkm_key_set_get(set, TKM_KEYS_LISTED) + 1);
}

/* Whether the set's most leaves room for one more optional key. A repeat does not help towards the
 * least, so it must also leave room for the keys that do. */
static bool has_room(const tkm_matcher *matcher, const tkm_branch *branch, const tkm_key_set *set,
                     bool is_repeat) {
    uint32_t most = tkm_key_set_get(set, TKM_KEYS_MOST);
    if (most == 0) {
        return true;
    }
    uint32_t used = count_optional(matcher, branch, set);
    if (is_repeat && used < tkm_key_set_get(set, TKM_KEYS_LEAST)) {
        used = tkm_key_set_get(set, TKM_KEYS_LEAST);
    }
    return used + holder_of(matcher, branch, tkm_key_set_get(set, TKM_KEYS_CELLS))->rounds < most;
}

/* Adds to one word of the bitmap. Frames are immutable, so it and the cells above it are copied. */
static tkm_status add_to_word(tkm_matcher *matcher, tkm_branch *branch, uint32_t index,
                              uint32_t amount) {
    tkm_branch copy = *holder_of(matcher, branch, index);
    copy.rounds = (uint16_t)(copy.rounds + amount);
    while (index-- > 0) {
        uint16_t frame = tkm_call_stack_push(matcher, copy);
        if (frame == TKM_NO_FRAME) {
            return TKM_ERR_ALTERNATIVES;
        }
        copy = *holder_of(matcher, branch, index);
        copy.frame = frame;
    }
    *branch = copy;
    return TKM_OK;
}

static tkm_status take(tkm_matcher *matcher, tkm_branch *branch, const tkm_key_set *set,
                       uint32_t key, bool is_repeat) {
    if (is_repeat && tkm_key_set_get(set, TKM_KEYS_MOST) == 0) {
        return TKM_OK;
    }
    uint32_t index = is_repeat ? tkm_key_set_get(set, TKM_KEYS_CELLS) : word_of(key);
    tkm_status status = add_to_word(matcher, branch, index, is_repeat ? 1 : bit_of(key));
    uint32_t required = tkm_key_set_get(set, TKM_KEYS_REQUIRED);
    uint32_t least = tkm_key_set_get(set, TKM_KEYS_LEAST);
    if (count_seen(matcher, branch, 0, required) < required ||
        (least > 0 && count_optional(matcher, branch, set) < least)) {
        branch->rounds &= (uint16_t)~TKM_ROUNDS_MET;
    } else {
        branch->rounds |= TKM_ROUNDS_MET;
    }
    return status;
}

static tkm_status push_cells(tkm_matcher *matcher, tkm_branch *branch, const tkm_key_set *set) {
    uint32_t cells = tkm_key_set_get(set, TKM_KEYS_CELLS);
    if (tkm_call_stack_depth(matcher, branch->frame) + cells > matcher->nesting) {
        return TKM_ERR_FORBIDDEN;
    }
    for (; cells > 0; cells--) {
        tkm_branch cell = {(uint16_t)tkm_key_set_get(set, TKM_KEYS_CELL_STATE), 0, branch->frame};
        branch->frame = tkm_call_stack_push(matcher, cell);
        if (branch->frame == TKM_NO_FRAME) {
            return TKM_ERR_ALTERNATIVES;
        }
    }
    return TKM_OK;
}

/* The procedure was entered only if its required keys, and enough optional ones, fit within the
 * nesting limit. No key that passes here can spoil that, so none leads to a dead end. */
tkm_status tkm_gate_pass(tkm_matcher *matcher, tkm_branch *branch) {
    const tkm_grammar *grammar = matcher->grammar;
    const tkm_gate *gate = &grammar->gates[branch->state - grammar->first_gate];
    const tkm_key_set *set = &grammar->key_sets[tkm_link_operand(gate->link)];
    branch->state = tkm_edge_target(gate->link);
    if (tkm_gate_kind_of(gate) == TKM_GATE_OPEN) {
        return push_cells(matcher, branch, set);
    }
    uint32_t frames_left = matcher->nesting - tkm_call_stack_depth(matcher, branch->frame);
    const uint32_t *entry = grammar->keys + tkm_low_half(gate->keys);
    for (const uint32_t *end = entry + tkm_high_half(gate->keys); entry < end; entry++) {
        uint32_t key = tkm_low_half(*entry);
        bool seen = count_seen(matcher, branch, key, key + 1) > 0;
        if (tkm_high_half(*entry) > frames_left ||
            (seen && key < tkm_key_set_get(set, TKM_KEYS_LISTED))) {
            continue;
        }
        if (key < tkm_key_set_get(set, TKM_KEYS_REQUIRED) || has_room(matcher, branch, set, seen)) {
            bool takes = tkm_gate_kind_of(gate) == TKM_GATE_TAKE;
            return takes ? take(matcher, branch, set, key, seen) : TKM_OK;
        }
    }
    return TKM_ERR_FORBIDDEN;
}
