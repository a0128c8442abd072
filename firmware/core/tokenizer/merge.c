#include "merge.h"

#include "../base/utf8.h"
#include "../vocab/lookup.h"
#include "pretokenize.h"

/* A symbol is a stretch of bytes that has merged so far, and has one cell for each byte.
 * - Its first cell holds the rank of merging it with the next symbol, or NO_MERGE.
 * - Its other cells have the INSIDE bit. The second also holds the rank that formed the symbol. */
#define INSIDE   0x80000000u
#define NO_MERGE (INSIDE - 1)

static uint32_t symbol_end(const tkm_run *run, uint32_t start) {
    do {
        start++;
    } while (start < run->size && run->cells[start] >= INSIDE);
    return start;
}

/* Lower ranks merge first. In most vocabularies a token's rank is its id; the `ranks` table holds
 * the exceptions, which come after all the others. */
static uint32_t rank_of(const tkm_vocab *vocab, tkm_token token) {
    uint32_t place = vocab->ranks.count > 0 ? tkm_packed_at(&vocab->ranks, token) : 0;
    return place > 0 ? TKM_MAX_VOCAB_SIZE + place : token;
}

/* Ranks the pair that begins at `start`. Returns where its second symbol begins. */
static uint32_t rank_pair(const tkm_run *run, uint32_t start) {
    uint32_t middle = symbol_end(run, start);
    uint32_t rank = NO_MERGE;
    if (middle < run->size) {
        uint32_t size = symbol_end(run, middle) - start;
        uint32_t slot = tkm_vocab_find(run->vocab, run->text + start, size);
        if (slot != TKM_NO_SLOT && (slot & TKM_SLOT_MERGEABLE)) {
            rank = rank_of(run->vocab, slot >> TKM_SLOT_ID_SHIFT);
        }
    }
    run->cells[start] = rank;
    return middle;
}

static void split_into_symbols(const tkm_run *run) {
    bool by_character = run->vocab->kind != TKM_KIND_BYTE_BPE;
    uint32_t next = 0;
    for (uint32_t i = 0; i < run->size; i++) {
        run->cells[i] = i == next ? NO_MERGE : INSIDE + NO_MERGE;
        if (i == next) {
            next += by_character ? tkm_utf8_length(run->text[i]) : 1;
        }
    }
    for (uint32_t i = 0; i < run->size;) {
        i = rank_pair(run, i);
    }
}

/* Merges the pair at `start`. Returns where the better of the two pairs that this makes begins. */
static uint32_t join(const tkm_run *run, uint32_t start) {
    uint32_t *cells = run->cells;
    cells[symbol_end(run, start)] = INSIDE;
    cells[start + 1] = INSIDE + cells[start];
    rank_pair(run, start);
    for (uint32_t before = start; before-- > 0;) {
        if (cells[before] < INSIDE) {
            rank_pair(run, before);
            return cells[before] <= cells[start] ? before : start;
        }
    }
    return start;
}

/* Merges until no pair is left: the lowest rank first, and the leftmost on a tie. */
static void merge_all(const tkm_run *run) {
    const uint32_t *cells = run->cells;
    const uint32_t size = run->size;
    for (;;) {
        uint32_t lowest = NO_MERGE;
        uint32_t at = 0;
        for (uint32_t i = 0; i < size; i++) {
            if (cells[i] < lowest) {
                lowest = cells[i];
                at = i;
            }
        }
        if (lowest == NO_MERGE) {
            return;
        }
        /* One sweep merges every pair of this rank, and any as good that a merge creates beside
         * itself. So a run of one letter takes linear time. */
        while (at < size) {
            at = cells[at] <= lowest ? join(run, at) : at + 1;
        }
    }
}

/* The token that spells these bytes, or TKM_NO_TOKEN. The index leaves out any token that merging
 * its own spelling would not give. */
static tkm_token token_of(const tkm_run *run, uint32_t start, uint32_t size) {
    if (size == 1 && run->vocab->kind == TKM_KIND_BYTE_BPE) {
        return run->vocab->byte_tokens[run->text[start]];
    }
    uint32_t slot = tkm_vocab_find(run->vocab, run->text + start, size);
    return slot == TKM_NO_SLOT ? TKM_NO_TOKEN : slot >> TKM_SLOT_ID_SHIFT;
}

/* Replaces the symbols with their tokens, or with their bytes' tokens. Returns the count. */
static uint32_t symbols_to_tokens(const tkm_run *run, uint32_t *dropped) {
    uint32_t count = 0;
    for (uint32_t start = 0, end = 0; start < run->size; start = end) {
        end = symbol_end(run, start);
        tkm_token token = end - start > 1 ? run->cells[start + 1] - INSIDE : NO_MERGE;
        if (token >= TKM_MAX_VOCAB_SIZE) { /* that rank is not an id */
            token = token_of(run, start, end - start);
        }
        if (token != TKM_NO_TOKEN) {
            run->cells[count++] = token;
            continue;
        }
        for (uint32_t i = start; i < end; i++) {
            token = run->vocab->byte_tokens[run->text[i]];
            run->cells[count++] = token;
            *dropped += token == TKM_NO_TOKEN;
        }
    }
    return count;
}

uint32_t tkm_merge(const tkm_run *run, uint32_t *dropped) {
    /* Some vocabularies take a whole piece that spells a token as that token, though merging would
     * not form it. A fragment must not be taken so. */
    if (run->cells[0] != TKM_CELL_FRAGMENT) {
        run->cells[0] = token_of(run, 0, run->size);
        if (run->cells[0] != TKM_NO_TOKEN) {
            return 1;
        }
    }
    split_into_symbols(run);
    merge_all(run);
    return symbols_to_tokens(run, dropped);
}

static bool is_marker(const tkm_vocab *vocab, tkm_token token) {
    uint32_t attributes = tkm_vocab_attributes(vocab, token);
    if (!(attributes & TKM_ATTR_USER_DEFINED)) {
        return (attributes & TKM_ATTR_CONTROL) != 0;
    }
    tkm_bytes piece = tkm_vocab_piece(vocab, token);
    return piece.size > 1 && piece.size > tkm_utf8_length(piece.data[0]) &&
           !tkm_is_ascii_space(piece.data[piece.size - 1]);
}

uint32_t tkm_unmerge_markers(const tkm_run *run, uint32_t count, uint32_t *dropped) {
    uint32_t index = 0;
    while (index < count && !is_marker(run->vocab, run->cells[index])) {
        index++;
    }
    if (index == count) {
        return count;
    }
    for (uint32_t i = 0; i < run->size; i++) {
        run->cells[i] = run->vocab->byte_tokens[run->text[i]];
        *dropped += run->cells[i] == TKM_NO_TOKEN;
    }
    return run->size;
}
