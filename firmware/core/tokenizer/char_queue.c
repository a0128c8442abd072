#include "char_queue.h"

/* The free cells that the queue keeps on each side: one character and a space for the splitter, and
 * an item for itself. The splitter's room for a push pays for them. */
#define MARGIN 6u

TKM_STATIC_ASSERT(2 * MARGIN + TKM_QUEUE_GROWTH <= TKM_SPLITTER_PUSH_ROOM, margins_fit);
TKM_STATIC_ASSERT(sizeof(tkm_char_queue) <= TKM_NORMALIZER_STATE_SIZE, state_fits);

/* Moves the queue to the middle of the free cells if it is near either end, so moves are rare. */
static void keep_margins(tkm_encoder *encoder) {
    tkm_char_queue *queue = tkm_queue_of(encoder);
    uint32_t lowest = encoder->splitter.size;
    uint32_t highest = queue->cell_count - queue->size;
    if (queue->start < lowest + MARGIN || queue->start + MARGIN > highest) {
        uint32_t start = (lowest + highest) / 2;
        memmove(encoder->splitter.cells + start, tkm_queue_items(encoder),
                queue->size * sizeof(uint32_t));
        queue->start = start;
    }
}

/* Adds `change`, modulo 2^32, to the size and to the positions of the stages before `stage`. */
static void resize(tkm_encoder *encoder, uint32_t stage, uint32_t change) {
    tkm_char_queue *queue = tkm_queue_of(encoder);
    queue->size += change;
    encoder->splitter.capacity -= change;
    for (uint32_t i = 0; i < stage; i++) {
        queue->stages[i].done += change;
        queue->stages[i].next += change;
    }
}

void tkm_queue_push(tkm_encoder *encoder, uint32_t item) {
    keep_margins(encoder);
    tkm_queue_items(encoder)[tkm_queue_of(encoder)->size] = item;
    resize(encoder, 0, 1);
}

uint32_t tkm_queue_pop(tkm_encoder *encoder) {
    keep_margins(encoder);
    uint32_t item = tkm_queue_items(encoder)[0];
    tkm_queue_of(encoder)->start++;
    resize(encoder, TKM_STAGE_COUNT, 0u - 1);
    return item;
}

void tkm_queue_insert(tkm_encoder *encoder, uint32_t stage, uint32_t at, uint32_t item) {
    keep_margins(encoder);
    uint32_t *place = tkm_queue_items(encoder) + at;
    memmove(place + 1, place, (tkm_queue_of(encoder)->size - at) * sizeof *place);
    *place = item;
    resize(encoder, stage, 1);
}

void tkm_queue_erase(tkm_encoder *encoder, uint32_t stage, uint32_t at, uint32_t count) {
    uint32_t *place = tkm_queue_items(encoder) + at;
    memmove(place, place + count, (tkm_queue_of(encoder)->size - at - count) * sizeof *place);
    resize(encoder, stage, 0u - count);
}
