/* The characters that the normalizer has read and the splitter does not yet have.
 *
 * Three stages edit the queue in place, each behind the one before it. The queue lies in the
 * splitter's spare cells, one to a character. So whatever a stage must hold back, such as a run of
 * combining marks, is limited only by the work area, as any run is. */
#ifndef TKM_CHAR_QUEUE_H
#define TKM_CHAR_QUEUE_H

#include "../vocab/normalizer_tables.h"
#include "splitter.h"

/* An item is a code point or, with TKM_ITEM_TOKEN, a special token's id. */
#define TKM_ITEM_VALUE       0x001FFFFFu
#define TKM_ITEM_UNTRUSTED   0x00200000u
#define TKM_ITEM_TOKEN       0x00400000u
#define TKM_ITEM_DECOMPOSED  0x00800000u
#define TKM_ITEM_CLASS_SHIFT 24 /* NFC keeps a mark's combining class in the top byte */
#define TKM_ITEM_END         (TKM_ITEM_TOKEN | TKM_ITEM_VALUE)

#define TKM_META_SPACE 0x2581u /* how SentencePiece writes a space */

/* The most items that one step of a stage, or one byte of text, adds. */
#define TKM_QUEUE_GROWTH 4u

enum {
    TKM_STAGE_RAW_TOKENS,
    TKM_STAGE_NORMALIZE,
    TKM_STAGE_NORMALIZED_TOKENS,
    TKM_STAGE_COUNT
};

#define TKM_STAGE_AT_START TKM_ITEM_VALUE

/* A stage has passed on the items before `done`, holds those up to `next`, and has yet to read the
 * rest. */
typedef struct {
    uint32_t done, next;
    uint32_t previous; /* the character before `next`, or TKM_STAGE_AT_START */
    uint16_t rejected; /* characters left of a match that is text after all */
    bool stripping;
} tkm_stage;

typedef struct {
    tkm_stage stages[TKM_STAGE_COUNT];
    uint32_t cell_count, start, size;
    uint32_t partial_trust; /* TKM_ITEM_UNTRUSTED if any byte in `partial` is */
    uint8_t partial[4], partial_size;
    bool after_unknown;
} tkm_char_queue;

/* The state comes first in the work area, just before the splitter's cells. */
TKM_INLINE tkm_char_queue *tkm_queue_of(const tkm_encoder *encoder) {
    return (tkm_char_queue *)(encoder->splitter.cells - TKM_NORMALIZER_STATE_SIZE / 4);
}

/* The items. Any call that adds one may move them. */
TKM_INLINE uint32_t *tkm_queue_items(const tkm_encoder *encoder) {
    return encoder->splitter.cells + tkm_queue_of(encoder)->start;
}

/* Where the items that a stage may read end. */
TKM_INLINE uint32_t tkm_queue_limit(const tkm_char_queue *queue, uint32_t stage) {
    return stage == 0 ? queue->size : queue->stages[stage - 1].done;
}

void tkm_queue_push(tkm_encoder *encoder, uint32_t item);

/* Takes the first item, which every stage has passed on, and leaves room to give it to the
 * splitter. */
uint32_t tkm_queue_pop(tkm_encoder *encoder);

/* These two change the items that `stage` has not passed on. It updates its own positions. */
void tkm_queue_insert(tkm_encoder *encoder, uint32_t stage, uint32_t at, uint32_t item);
void tkm_queue_erase(tkm_encoder *encoder, uint32_t stage, uint32_t at, uint32_t count);

#endif
