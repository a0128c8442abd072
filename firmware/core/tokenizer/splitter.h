/* Normalizes ordinary text and cuts it into runs that can be merged one at a time.
 *
 * A cut is safe where no token can span it, so that the text on each side tokenizes alone. Each
 * buffered byte has one 32-bit cell. The splitter marks cuts in the cells; once it has
 * handed a run out, the run's cells are the merger's scratch space. */
#ifndef TKM_SPLITTER_H
#define TKM_SPLITTER_H

#include "../base/base.h"
#include "tokmote/tokenizer.h"

/* The work area that each buffered byte takes: its cell, and itself. */
#define TKM_BYTES_PER_CELL (sizeof(uint32_t) + 1)

/* One push can add a space prefix, or U+FFFD for each of four bytes, and one more cell. */
#define TKM_SPLITTER_PUSH_ROOM 16u

/* Cells needed beyond the run itself: room for one more push, and as much look-ahead. */
#define TKM_SPLITTER_SLACK (2 * TKM_SPLITTER_PUSH_ROOM)

/* Further cells needed with no pre-tokenizer, where proving a cut can take one whole piece. */
static inline uint32_t tkm_splitter_piece_room(const tkm_vocab *vocab) {
    return vocab->joins != NULL ? vocab->longest_piece : 0;
}

/* `work` holds `capacity` cells and then `capacity` bytes. */
void tkm_splitter_init(tkm_splitter_ *splitter, const tkm_vocab *vocab, uint32_t *work,
                       uint32_t capacity);

/* Whether a push or a close fits. */
TKM_INLINE bool tkm_splitter_has_room(const tkm_splitter_ *splitter) {
    return splitter->capacity - splitter->size >= TKM_SPLITTER_PUSH_ROOM;
}

/* Takes one whole character, which needs room for a push; or as much ASCII as leaves that room. */
void tkm_splitter_append(tkm_splitter_ *splitter, const uint8_t *bytes, uint32_t count);

/* Takes one byte of text. It needs room for a push. */
void tkm_splitter_push(tkm_splitter_ *splitter, uint8_t byte);

/* Pushes as much of `text` as is ASCII and surely starts no special token, and returns how much.
 * It needs room for a push and `size` > 0, and leaves both that room and the last byte. */
size_t tkm_splitter_push_plain(tkm_splitter_ *splitter, const uint8_t *text, size_t size);

/* Ends a stretch of text, so that all of it can be taken. Push no more until it has been. */
void tkm_splitter_close(tkm_splitter_ *splitter);

/* Hands out the next run as text[*start] to text[*end - 1]. Returns false if none is ready, and
 * then frees the space of those handed out before. */
bool tkm_splitter_take(tkm_splitter_ *splitter, uint32_t *start, uint32_t *end);

#endif
