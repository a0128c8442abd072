/* Opens a grammar image in two steps. Viewing finds the tables, in constant time. Checking tests
 * every index in them, so that the matcher does not have to. */
#include "../base/image.h"
#include "key_set.h"
#include "trigger.h"

enum {
    HEAD,
    STAT,
    EDGE,
    LITS,
    PROC,
    SETS,
    BNDS,
    MARK,
    LAZY,
    WSTA,
    WEDG,
    WSRC,
    WTOK,
    GATE,
    KEYS,
    KSET,
    TAG_COUNT
};

static const uint32_t TAGS[TAG_COUNT] = {
    TKM_TAG('H', 'E', 'A', 'D'), TKM_TAG('S', 'T', 'A', 'T'), TKM_TAG('E', 'D', 'G', 'E'),
    TKM_TAG('L', 'I', 'T', 'S'), TKM_TAG('P', 'R', 'O', 'C'), TKM_TAG('S', 'E', 'T', 'S'),
    TKM_TAG('B', 'N', 'D', 'S'), TKM_TAG('M', 'A', 'R', 'K'), TKM_TAG('L', 'A', 'Z', 'Y'),
    TKM_TAG('W', 'S', 'T', 'A'), TKM_TAG('W', 'E', 'D', 'G'), TKM_TAG('W', 'S', 'R', 'C'),
    TKM_TAG('W', 'T', 'O', 'K'), TKM_TAG('G', 'A', 'T', 'E'), TKM_TAG('K', 'E', 'Y', 'S'),
    TKM_TAG('K', 'S', 'E', 'T'),
};

static const tkm_image_kind KIND = {TKM_GRAMMAR_MAGIC, 1, TAGS, TAG_COUNT};

typedef struct {
    uint32_t vocab_checksum, start, flags;
} head_section;

typedef struct {
    uint32_t states, edges, procedures, sets;
    uint32_t targets; /* states and gates */
} table_sizes;

static bool is_valid_link(const table_sizes *sizes, uint32_t edge) {
    uint32_t operand = tkm_link_operand(edge);
    uint32_t target = tkm_edge_target(edge);
    switch (tkm_link_kind_of(edge)) {
    case TKM_LINK_AGAIN:
        return operand < sizes->procedures;
    case TKM_LINK_CALL:
        return operand < sizes->procedures && (target < sizes->targets || target == TKM_TAIL_CALL);
    case TKM_LINK_TOKEN:
        return operand < sizes->sets && target < sizes->targets;
    default:
        return true;
    }
}

static bool is_valid_state(const tkm_grammar *grammar, const table_sizes *sizes, uint32_t state) {
    const uint32_t *entry = grammar->states + state;
    uint32_t end = tkm_state_first_edge(entry[1]);
    if (end > sizes->edges ||
        tkm_state_first_edge(entry[0]) + tkm_state_range_count(entry[0]) > end) {
        return false;
    }
    uint32_t targets = tkm_state_is_plain(grammar, state) ? sizes->states : sizes->targets;
    uint32_t room = 0;
    tkm_edges edges = tkm_edges_of(grammar, state, &room);
    for (const uint32_t *edge = edges.ranges; edge < edges.end; edge++) {
        if (edge < edges.links ? tkm_edge_target(*edge) >= targets : !is_valid_link(sizes, *edge)) {
            return false;
        }
    }
    return true;
}

uint32_t tkm_literal_edge(const tkm_grammar *grammar, uint32_t state) {
    const uint8_t *byte = grammar->literals + (state - grammar->state_count);
    uint32_t target = byte[1] == TKM_RUN_END ? tkm_run_target(byte + 1) : state + 1;
    return target << 16 | (uint32_t)byte[0] << 8 | byte[0];
}

static bool are_valid_literals(const tkm_grammar *grammar, const table_sizes *sizes) {
    for (uint32_t state = grammar->state_count; state < sizes->states; state++) {
        if (tkm_edge_target(tkm_literal_edge(grammar, state)) >= sizes->states) {
            return false;
        }
    }
    return true;
}

static bool are_valid_procedures(const tkm_grammar *grammar, const table_sizes *sizes) {
    for (uint32_t i = 0; i < sizes->procedures; i++) {
        const tkm_procedure *procedure = &grammar->procedures[i];
        if (tkm_procedure_entry(procedure) >= sizes->targets ||
            tkm_procedure_min_rounds(procedure) > TKM_MAX_ROUNDS ||
            tkm_procedure_max_rounds(procedure) > TKM_MAX_ROUNDS) {
            return false;
        }
    }
    return true;
}

static bool are_valid_sets(const tkm_grammar *grammar, uint32_t bound_count) {
    for (uint32_t set = 0; set < grammar->set_count; set++) {
        const uint32_t *start = grammar->set_starts + set;
        if (start[0] > start[1] || start[1] > bound_count) {
            return false;
        }
        tkm_words_ bounds = tkm_set_bounds(grammar, set);
        for (uint32_t i = 0; i < bounds.count; i++) {
            if (bounds.words[i] > grammar->vocab->size ||
                (i > 0 && bounds.words[i] <= bounds.words[i - 1])) {
                return false;
            }
        }
    }
    return true;
}

static bool is_valid_key_set(const tkm_grammar *grammar, const tkm_key_set *set) {
    uint32_t cells = tkm_key_set_get(set, TKM_KEYS_CELLS);
    uint32_t listed = tkm_key_set_get(set, TKM_KEYS_LISTED);
    return cells <= TKM_MAX_CELLS && listed + 1 < (cells + 1) * TKM_KEYS_PER_WORD &&
           tkm_key_set_get(set, TKM_KEYS_REQUIRED) <= listed &&
           tkm_key_set_get(set, TKM_KEYS_CELL_STATE) < grammar->first_gate;
}

static bool are_valid_gates(const tkm_grammar *grammar, const tkm_section *sections) {
    const tkm_gate *end = grammar->gates + sections[GATE].size / sizeof(tkm_gate);
    for (const tkm_gate *gate = grammar->gates; gate < end; gate++) {
        uint32_t set = tkm_link_operand(gate->link);
        uint32_t keys_end = (uint32_t)tkm_low_half(gate->keys) + tkm_high_half(gate->keys);
        if (tkm_edge_target(gate->link) >= grammar->first_gate ||
            keys_end > sections[KEYS].size / 4 ||
            set >= sections[KSET].size / sizeof(tkm_key_set) ||
            !is_valid_key_set(grammar, &grammar->key_sets[set])) {
            return false;
        }
    }
    return true;
}

/* STAT, SETS and WSTA end with an entry that only says where the last item stops. */
static uint32_t count_before_sentinel(tkm_section section) {
    return section.size < 4 ? 0 : section.size / 4 - 1;
}

static bool are_valid_tables(const tkm_grammar *grammar, const tkm_section *sections) {
    const table_sizes sizes = {
        .states = grammar->first_gate,
        .targets = grammar->first_gate + sections[GATE].size / (uint32_t)sizeof(tkm_gate),
        .edges = sections[EDGE].size / 4,
        .procedures = sections[PROC].size / (uint32_t)sizeof(tkm_procedure),
        .sets = grammar->set_count,
    };
    for (uint32_t state = 0; state < grammar->state_count; state++) {
        if (!is_valid_state(grammar, &sizes, state)) {
            return false;
        }
    }
    return sizes.targets <= TKM_TAIL_CALL && grammar->start < sizes.states &&
           are_valid_literals(grammar, &sizes) && are_valid_procedures(grammar, &sizes) &&
           are_valid_sets(grammar, sections[BNDS].size / 4);
}

static bool are_valid_trigger_edges(const tkm_trigger_tables_ *trigger,
                                    const tkm_section *sections) {
    uint32_t state_count = count_before_sentinel(sections[WSTA]);
    uint32_t edge_count = sections[WEDG].size / (uint32_t)sizeof(tkm_trigger_edge);
    for (uint32_t state = 0; state <= state_count; state++) {
        if (tkm_state_first_edge(trigger->states[state]) > edge_count) {
            return false;
        }
    }
    for (const tkm_trigger_edge *edge = trigger->edges; edge < trigger->edges + edge_count;
         edge++) {
        uint32_t mark_count = tkm_high_half(edge->marks);
        if (tkm_edge_target(edge->range) >= state_count || mark_count > TKM_TRIGGER_MARKS_ ||
            tkm_low_half(edge->marks) + mark_count > sections[WSRC].size / 2) {
            return false;
        }
    }
    return true;
}

static bool is_valid_trigger(const tkm_grammar *grammar, const tkm_section *sections) {
    const tkm_trigger_head *head = grammar->trigger.head;
    if (head == NULL) {
        return sections[LAZY].size == 0;
    }
    uint32_t state_count = count_before_sentinel(sections[WSTA]);
    return tkm_trigger_first_state(head, false) < state_count &&
           tkm_trigger_first_state(head, true) < state_count &&
           tkm_trigger_prompt_state(head) < state_count && grammar->lookback <= TKM_MAX_LOOKBACK &&
           are_valid_trigger_edges(&grammar->trigger, sections);
}

static void view_tables(tkm_grammar *grammar, const tkm_section *sections) {
    uint32_t literal_size = sections[LITS].size;
    grammar->state_count = count_before_sentinel(sections[STAT]);
    grammar->first_gate =
        grammar->state_count + literal_size - (uint32_t)tkm_min(literal_size, TKM_RUN_END_SIZE);
    grammar->states = sections[STAT].words;
    grammar->edges = sections[EDGE].words;
    grammar->literals = (const uint8_t *)sections[LITS].words;
    grammar->procedures = (const tkm_procedure *)sections[PROC].words;
    grammar->set_starts = sections[SETS].words;
    grammar->set_bounds = sections[BNDS].words;
    grammar->set_count = count_before_sentinel(sections[SETS]);
    grammar->gates = (const tkm_gate *)sections[GATE].words;
    grammar->keys = sections[KEYS].words;
    grammar->key_sets = (const tkm_key_set *)sections[KSET].words;
    grammar->markers = sections[MARK].words;
    grammar->marker_count = sections[MARK].size / 4;
}

static void view_trigger(tkm_grammar *grammar, const tkm_section *sections) {
    const tkm_trigger_head *head = (const tkm_trigger_head *)sections[LAZY].words;
    grammar->lookback = tkm_trigger_lookback(head);
    grammar->trigger = (tkm_trigger_tables_){
        .head = head,
        .states = sections[WSTA].words,
        .edges = (const tkm_trigger_edge *)sections[WEDG].words,
        .sources = sections[WSRC].words,
        .tokens = {sections[WTOK].words, sections[WTOK].size / 4},
    };
}

static tkm_status view(tkm_grammar *grammar, const tkm_section *sections) {
    if (sections[HEAD].size < sizeof(head_section)) {
        return TKM_ERR_IMAGE;
    }
    const head_section *head = (const head_section *)sections[HEAD].words;
    if (head->vocab_checksum != grammar->vocab->checksum) {
        return TKM_ERR_WRONG_VOCAB;
    }
    grammar->start = head->start;
    grammar->flags = head->flags;
    view_tables(grammar, sections);
    if (sections[LAZY].size >= sizeof(tkm_trigger_head)) {
        view_trigger(grammar, sections);
    }
    return TKM_OK;
}

tkm_status tkm_grammar_open(tkm_grammar *grammar, const tkm_vocab *vocab, const void *image,
                            size_t size) {
    tkm_section sections[TAG_COUNT];
    tkm_grammar opened = {.vocab = vocab};
    tkm_status status = tkm_image_open(sections, &opened.checksum, &KIND, image, size);
    if (status == TKM_OK) {
        status = view(&opened, sections);
    }
    if (status != TKM_OK) {
        return status;
    }
    if (!are_valid_tables(&opened, sections) || !are_valid_gates(&opened, sections) ||
        !is_valid_trigger(&opened, sections)) {
        return TKM_ERR_IMAGE;
    }
    *grammar = opened;
    return TKM_OK;
}

tkm_status tkm_grammar_open_trusted(tkm_grammar *grammar, const tkm_vocab *vocab, const void *image,
                                    size_t size) {
    tkm_section sections[TAG_COUNT];
    tkm_grammar opened = {.vocab = vocab};
    tkm_status status = tkm_image_open_trusted(sections, &opened.checksum, &KIND, image, size);
    if (status == TKM_OK) {
        status = view(&opened, sections);
    }
    if (status == TKM_OK) {
        *grammar = opened;
    }
    return status;
}
