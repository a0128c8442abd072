/* Lists the ids that a grammar allows, without a mask the size of the vocabulary.
 *
 * Grammar steps tend to allow either a few hundred tokens or nearly all. For the first kind, a
 * walk over the pieces in sorted order skips every rejected prefix at once. For the second, the
 * walk would overflow its buffer, and testing ids in order is about as cheap as listing them. To
 * tell which kind a step is, a small sample of evenly spaced ids is tested first.
 *
 * Some steps are between the two, such as the last character of a string with a maxLength. They
 * allow too many ids to list, but so few in most of the row that a row would test thousands of
 * ids there. For a turn's rows, the walk then goes on, and makes a sieve in place of the list. */
#include "allowed.h"

#include "../base/sieve.h"
#include "matcher.h"
#include "trigger.h"

#define SAMPLED_IDS       16u
#define MOST_HITS_TO_WALK 2u
#define MAX_SIEVE_SHIFT   5u    /* a coarser sieve rules out too little */
#define MOST_IDS_TO_SIEVE 1800u /* walking more of them takes longer than testing the row */
#define FINE_STRIDE       128u

typedef struct {
    tkm_matcher *matcher;
    tkm_token *ids;
    size_t capacity, count;
    tkm_token first;
    bool may_sieve;
    uint32_t shift; /* above 0 once `ids` is a sieve */
} listing;

TKM_INLINE bool is_sieve(const listing *list) {
    return TKM_HAS_SIEVES && list->shift > 0;
}

/* Whether more than `most` are allowed of `count` ids that are `stride` apart. */
TKM_INLINE bool sample_exceeds(tkm_matcher *matcher, uint32_t stride, uint32_t count,
                               uint32_t most) {
    uint32_t hits = 0;
    for (uint32_t i = 0; i < count && hits <= most; i++) {
        hits += tkm_matcher_check(matcher, i * stride + stride / 2) == TKM_OK;
    }
    return hits > most;
}

/* Whether under an eighth of the listed ids are in the first half of the vocabulary. Its start,
 * which has the tokens of single bytes, does not count: models seldom favour those. */
static bool starts_sparsely(const listing *list, uint32_t vocab_size) {
    size_t early = 0;
    for (size_t i = 0; i < list->count; i++) {
        early += list->ids[i] >= vocab_size / 16 && list->ids[i] < vocab_size / 2;
    }
    return early < list->count / 8;
}

/* Whether a finer sample says that the step allows few ids after all: up to a sixteenth of the
 * vocabulary, a quarter as many as the sieve has `cells`, and MOST_IDS_TO_SIEVE. */
TKM_INLINE bool allows_few(tkm_matcher *matcher, uint32_t vocab_size, size_t cells) {
    const uint32_t most = (uint32_t)tkm_min(tkm_min(vocab_size / 16, cells / 4), MOST_IDS_TO_SIEVE);
    return !sample_exceeds(matcher, FINE_STRIDE, vocab_size / FINE_STRIDE, most / FINE_STRIDE);
}

/* Turns a full list into a sieve, and returns true, if that is likely to save time. This may start
 * the matcher's trial anew. */
TKM_OUTLINE bool start_sieve(listing *list) {
    const uint32_t vocab_size = list->matcher->grammar->vocab->size;
    const size_t cells = tkm_min(list->count * TKM_CELLS_PER_WORD, UINT16_MAX);
    uint32_t shift = 1;
    while (shift <= MAX_SIEVE_SHIFT && vocab_size > cells << shift) {
        shift++;
    }
    if (shift > MAX_SIEVE_SHIFT ||
        !(starts_sparsely(list, vocab_size) || allows_few(list->matcher, vocab_size, cells))) {
        return false;
    }
    for (size_t i = 0; i < list->count; i++) {
        list->ids[i] >>= shift;
    }
    for (size_t i = 0; i < list->count; i++) {
        tkm_sieve_open_cell(list->ids, tkm_low_half(list->ids[i]));
    }
    list->shift = shift;
    return true;
}

static tkm_status add(listing *list, tkm_token token) {
    if (token < list->first) {
        return TKM_OK;
    }
    if (list->count < list->capacity) {
        list->ids[list->count++] = token;
    } else if (is_sieve(list)) {
        tkm_sieve_open_cell(list->ids, token >> list->shift);
    } else {
        return TKM_OUTPUT_FULL;
    }
    return TKM_OK;
}

static tkm_status add_if_allowed(listing *list, tkm_token token) {
    tkm_status status = tkm_matcher_check(list->matcher, token);
    if (status == TKM_OK) {
        return add(list, token);
    }
    return status == TKM_ERR_FORBIDDEN ? TKM_OK : status;
}

static tkm_status add_end_tokens(listing *list) {
    const tkm_vocab *vocab = list->matcher->grammar->vocab;
    tkm_status status = TKM_OK;
    for (tkm_token id = tkm_vocab_next_end(vocab, 0); status == TKM_OK && id != TKM_NO_TOKEN;
         id = tkm_vocab_next_end(vocab, id + 1)) {
        status = tkm_matcher_names(list->matcher, id) ? TKM_OK : add_if_allowed(list, id);
    }
    return status;
}

static tkm_status add_named_tokens(listing *list) {
    tkm_matcher *matcher = list->matcher;
    if (matcher->grammar->set_count == 0) {
        return TKM_OK;
    }
    tkm_trial_start(matcher);
    matcher->trial.count = 0;
    tkm_status status = tkm_trial_add_token(matcher, TKM_ANY_UNNAMED_TOKEN);
    if (status == TKM_OK && matcher->trial.count > 0) {
        return TKM_OUTPUT_FULL;
    }
    tkm_words_ bounds = tkm_set_bounds(matcher->grammar, TKM_NAMED_SET);
    for (uint32_t i = 0; i + 1 < bounds.count; i += 2) {
        for (tkm_token id = bounds.words[i]; status == TKM_OK && id < bounds.words[i + 1]; id++) {
            status = add_if_allowed(list, id);
        }
    }
    return status;
}

/* Adds a token whose text matches, unless it is an end token or a named one: those are added above.
 */
static tkm_status add_text_token(listing *list, tkm_token token, tkm_checkpoints *checkpoints) {
    if (is_sieve(list)) {
        return add(list, token); /* a sieve may let a forbidden id through */
    }
    const tkm_grammar *grammar = list->matcher->grammar;
    uint32_t attributes = tkm_vocab_attributes(grammar->vocab, token);
    if (tkm_matcher_names(list->matcher, token) || (attributes & TKM_ATTR_END) ||
        tkm_grammar_hides(grammar, token, attributes)) {
        return TKM_OK;
    }
    /* A token link may have left a character unfinished, which only the full check knows. */
    if (grammar->set_count > 0) {
        checkpoints->length = 0;
        return add_if_allowed(list, token);
    }
    return add(list, token);
}

static size_t common_length(tkm_bytes left, tkm_bytes right) {
    size_t length = 0;
    while (length < left.size && length < right.size && left.data[length] == right.data[length]) {
        length++;
    }
    return length;
}

static tkm_status walk_pieces(listing *list) {
    tkm_matcher *matcher = list->matcher;
    const tkm_vocab *vocab = matcher->grammar->vocab;
    tkm_status status = TKM_OK;
    tkm_bytes previous = {NULL, 0};
    tkm_checkpoints checkpoints;
    checkpoints.length = 0;
    for (uint32_t index = 0; status == TKM_OK && index < vocab->sorted.count;) {
        tkm_token token = tkm_packed_at(&vocab->sorted, index++);
        tkm_bytes text = tkm_matcher_text(matcher, token);
        size_t matched = tkm_trial_backtrack(matcher, &checkpoints, common_length(previous, text));
        previous = text;
        status = tkm_trial_text(matcher, text, &matched, &checkpoints);
        if (status == TKM_OK && matched < text.size) {
            uint32_t byte = tkm_trial_next_byte(matcher, text.data[matched]);
            tkm_bytes prefix = {text.data, matched};
            index = tkm_order_seek(vocab, &vocab->sorted, index, prefix, byte);
        } else if (status == TKM_OK && matched > 0) {
            status = add_text_token(list, token, &checkpoints);
            if (TKM_HAS_SIEVES && status == TKM_OUTPUT_FULL && list->may_sieve &&
                start_sieve(list)) {
                checkpoints.length = 0;
                status = add(list, token);
            }
        }
    }
    return status;
}

/* A dormant grammar allows few tokens only on the way to a required call or a forced close. */
static tkm_status walk_while_dormant(listing *list) {
    const tkm_matcher *matcher = list->matcher;
    const tkm_vocab *vocab = matcher->grammar->vocab;
    if (tkm_trigger_takes_any_text(matcher)) {
        return TKM_OUTPUT_FULL;
    }
    if (tkm_trigger_forced_token(matcher) != TKM_NO_TOKEN) {
        return add_if_allowed(list, tkm_trigger_forced_token(matcher));
    }
    tkm_status status = TKM_OK;
    for (uint32_t index = 0; status == TKM_OK && index < vocab->sorted.count;) {
        tkm_token token = tkm_packed_at(&vocab->sorted, index++);
        tkm_bytes text = tkm_vocab_piece(vocab, token);
        uint32_t next_byte = 0;
        tkm_bytes prefix = {text.data, tkm_trigger_span(matcher, text, &next_byte)};
        if (prefix.size < text.size) {
            index = tkm_order_seek(vocab, &vocab->sorted, index, prefix, next_byte);
        } else {
            status = add_if_allowed(list, token);
        }
    }
    return status;
}

static tkm_status walk_while_active(listing *list) {
    tkm_status status = add_end_tokens(list);
    if (status == TKM_OK) {
        status = add_named_tokens(list);
    }
    return status == TKM_OK ? walk_pieces(list) : status;
}

static void sift_down(tkm_token *heap, size_t count, size_t hole, tkm_token id) {
    for (size_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= id) {
            break;
        }
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = id;
}

static void heap_sort(tkm_token *ids, size_t count) {
    for (size_t i = count / 2; i-- > 0;) {
        sift_down(ids, count, i, ids[i]);
    }
    while (count-- > 1) {
        tkm_token displaced = ids[count];
        ids[count] = ids[0];
        sift_down(ids, count, 0, displaced);
    }
}

static tkm_status list_by_walking(listing *list) {
    const uint32_t stride = list->matcher->grammar->vocab->size / SAMPLED_IDS;
    if (sample_exceeds(list->matcher, stride, SAMPLED_IDS, MOST_HITS_TO_WALK)) {
        return TKM_OUTPUT_FULL;
    }
    tkm_status status = list->matcher->dormant ? walk_while_dormant(list) : walk_while_active(list);
    if (is_sieve(list)) {
        /* An error past the end of the list is for the row to meet, if it tests that id. */
        list->count = list->shift;
        return status == TKM_OK ? TKM_SIEVED : TKM_OUTPUT_FULL;
    }
    if (status == TKM_OK) {
        heap_sort(list->ids, list->count);
    }
    return status;
}

static tkm_status list_by_testing(listing *list) {
    uint32_t vocab_size = list->matcher->grammar->vocab->size;
    tkm_status status = TKM_OK;
    list->count = 0;
    for (tkm_token id = list->first; status == TKM_OK && id < vocab_size; id++) {
        status = add_if_allowed(list, id);
    }
    return status;
}

tkm_status tkm_matcher_allowed(tkm_matcher *matcher, tkm_token *ids, size_t capacity,
                               tkm_token first, size_t *count) {
    listing list = {matcher, ids, capacity, 0, first, false, 0};
    tkm_status status = list_by_walking(&list);
    if (status == TKM_OUTPUT_FULL) {
        status = list_by_testing(&list);
    }
    *count = list.count;
    return status;
}

static tkm_status list_few(listing *list, size_t *count) {
    tkm_status status = list_by_walking(list);
    *count = list->count;
    return status;
}

static tkm_status mask_list_few(void *matcher, tkm_token *ids, size_t capacity, size_t *count) {
    return list_few(&(listing){matcher, ids, capacity, 0, 0, false, 0}, count);
}

static tkm_status mask_list_or_sieve(void *matcher, tkm_token *ids, size_t capacity,
                                     size_t *count) {
    return list_few(&(listing){matcher, ids, capacity, 0, 0, true, 0}, count);
}

static tkm_status mask_check(void *matcher, tkm_token token) {
    return tkm_matcher_check(matcher, token);
}

tkm_mask tkm_matcher_mask(tkm_matcher *matcher) {
    return (tkm_mask){matcher, mask_check, mask_list_few};
}

void tkm_mask_permit_sieve(tkm_mask *mask, bool may_sieve) {
    mask->list_few = may_sieve ? mask_list_or_sieve : mask_list_few;
}
