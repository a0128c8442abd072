/* Keys in any order, each at most once.
 *
 * The members of such an object, or the items of an array that must differ, are one procedure. A
 * branch inside it carries a bitmap of the keys that it has seen, in 16-bit words. Word 0 is the
 * branch's own `rounds`, whose top bit says that the object may end, so 14 keys need nothing more.
 * Each further word is a "cell": a stack frame under the branch, whose state only returns. Cells
 * are therefore shared, freed, hashed and counted against the nesting limit like any other frame.
 *
 * An edge on which the choice of keys narrows leads to a "gate" instead of a state. A branch never
 * rests at a gate: it passes on to the gate's target at once, or is dropped. */
#ifndef TKM_KEY_SET_H
#define TKM_KEY_SET_H

#include "pda.h"

#define TKM_KEYS_PER_WORD 16u
#define TKM_MAX_CELLS     127u

typedef enum {
    TKM_GATE_ANY,  /* passes if one of its keys may come next */
    TKM_GATE_TAKE, /* the same, and then marks that key as seen */
    TKM_GATE_OPEN  /* starts the procedure, by pushing its empty cells */
} tkm_gate_kind;

typedef struct tkm_gate_ {
    uint32_t link; /* laid out as a link: the operand is a key set, and the kind a tkm_gate_kind */
    /* The high half counts its keys. The low half is the index of as many words in the grammar's
     * `keys`, each `frames needed to finish the member << 16 | key`. */
    uint32_t keys;
} tkm_gate;

/* The 16-bit fields of a key set. Keys are numbered from 0, the required ones first. */
typedef enum {
    TKM_KEYS_REQUIRED,   /* how many are required */
    TKM_KEYS_LISTED,     /* how many may come only once. The next number is for any further key. */
    TKM_KEYS_LEAST,      /* of the optional keys. Further keys may repeat, so they count as one. */
    TKM_KEYS_MOST,       /* of those, repeats included; 0 for no limit */
    TKM_KEYS_CELLS,      /* if there is a most, the last cell counts the repeats */
    TKM_KEYS_CELL_STATE, /* a state that only returns */
    TKM_KEYS_FIELD_COUNT
} tkm_key_set_field;

typedef struct tkm_key_set_ {
    uint32_t fields[TKM_KEYS_FIELD_COUNT / 2];
} tkm_key_set;

TKM_INLINE uint32_t tkm_key_set_get(const tkm_key_set *set, tkm_key_set_field field) {
    return tkm_half_at(set->fields, field);
}

TKM_INLINE tkm_gate_kind tkm_gate_kind_of(const tkm_gate *gate) {
    return (tkm_gate_kind)tkm_link_kind_of(gate->link);
}

/* Moves a branch whose state is a gate to that gate's target. Returns TKM_ERR_FORBIDDEN if it may
 * not pass, and TKM_ERR_ALTERNATIVES if the pool of frames is full. Drop the branch after either.
 */
tkm_status tkm_gate_pass(tkm_matcher *matcher, tkm_branch *branch);

#endif
