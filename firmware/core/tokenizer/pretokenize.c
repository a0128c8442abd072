#include "pretokenize.h"

#include "../base/utf8.h"

/* A state is the index of its first move. A move is (next state << 1 | matched). `matched` means
 * that a match ends before the character just read, so one character of look-ahead is free. */
#define MOVE_MATCHED 1u
#define DEAD_STATE   0u

static uint32_t wide_class(const tkm_patterns_ *patterns, const uint8_t *bytes, uint32_t length) {
    return tkm_range_value(&patterns->class_ranges, TKM_CLASS_BITS, tkm_utf8_decode(bytes, length));
}

/* Advances one pattern over the text before `limit`. `settled` is where the current attempt
 * began or, once it has matched, the furthest end that it has reached. */
static void advance(const tkm_splitter_ *splitter, tkm_pattern_cursor_ *cursor, uint32_t start,
                    uint32_t limit) {
    const tkm_patterns_ *patterns = &splitter->vocab->patterns;
    const uint8_t *ascii_classes = patterns->ascii_classes;
    const uint32_t *moves = patterns->moves;
    const uint8_t *text = splitter->text;
    uint32_t *cells = splitter->cells;
    uint32_t settled = cursor->settled, position = cursor->position;
    uint32_t state = position == settled ? start : cursor->state;
    bool matched = cursor->matched;

    for (;;) {
        uint32_t move = 0, length = 1;
        if (cells[position] == TKM_CELL_CUT && position != settled) {
            move = tkm_half_at(moves, state + patterns->class_count) & MOVE_MATCHED;
        } else if (position >= limit) {
            break;
        } else if (text[position] < 0x80) {
            move = tkm_half_at(moves, state + ascii_classes[text[position]]);
        } else {
            length = tkm_utf8_length(text[position]);
            move = tkm_half_at(moves, state + wide_class(patterns, text + position, length));
        }
        if ((move & MOVE_MATCHED) && position != settled) {
            if (!matched) {
                cells[settled] = TKM_CELL_CUT;
                matched = true;
            }
            settled = position;
        }
        state = move >> 1;
        position += length;
        if (state == DEAD_STATE) {
            if (matched) {
                cells[settled] = TKM_CELL_CUT;
            } else {
                settled += tkm_utf8_length(text[settled]);
            }
            position = settled;
            state = start;
            matched = false;
        }
    }
    *cursor = (tkm_pattern_cursor_){settled, position, (uint16_t)state, matched};
}

uint32_t tkm_pretokenize(tkm_splitter_ *splitter) {
    const tkm_words_ *starts = &splitter->vocab->patterns.starts;
    uint32_t limit = splitter->size;
    for (uint32_t i = 0; i < starts->count; i++) {
        advance(splitter, &splitter->cursors[i], starts->words[i], limit);
        limit = splitter->cursors[i].settled;
    }
    return limit;
}
