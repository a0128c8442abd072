#include "normalizer.h"

#include "../base/utf8.h"
#include "added_tokens.h"
#include "nfc.h"
#include "specials.h"

#define REPLACEMENT 0xFFFDu

/* Stands for the last character of earlier text. It is neither whitespace nor part of a word. */
#define EARLIER_TEXT '.'

void tkm_normalizer_init(tkm_encoder *encoder, const tkm_vocab *vocab, uint32_t *work,
                         size_t work_size) {
    size_t fixed = TKM_NORMALIZER_STATE_SIZE + tkm_spelling_size(vocab->normalizer);
    uint32_t capacity = (uint32_t)((work_size - fixed) / TKM_BYTES_PER_CELL);
    tkm_splitter_init(&encoder->splitter, vocab, work + TKM_NORMALIZER_STATE_SIZE / 4, capacity);
    encoder->held = encoder->splitter.text + capacity;
    *tkm_queue_of(encoder) = (tkm_char_queue){.cell_count = capacity};
    for (uint32_t i = 0; i < TKM_STAGE_COUNT; i++) {
        tkm_queue_of(encoder)->stages[i].previous =
            encoder->options & TKM_ENCODE_CONTINUE ? EARLIER_TEXT : TKM_STAGE_AT_START;
    }
}

/* Ends a character that was cut short. Each of its bytes becomes U+FFFD. */
static void abandon_partial(tkm_encoder *encoder) {
    tkm_char_queue *queue = tkm_queue_of(encoder);
    for (; queue->partial_size > 0; queue->partial_size--) {
        tkm_queue_push(encoder, REPLACEMENT | queue->partial_trust);
    }
    queue->partial_trust = 0;
}

static bool continues_partial(const tkm_char_queue *queue, uint8_t byte) {
    return tkm_utf8_is_continuation(byte) &&
           (queue->partial_size > 1 || (tkm_utf8_starts_in_range(queue->partial[0], byte) &&
                                        !tkm_utf8_starts_surrogate(queue->partial[0], byte)));
}

static void read_byte(tkm_encoder *encoder, uint8_t byte, uint32_t trust) {
    tkm_char_queue *queue = tkm_queue_of(encoder);
    if (queue->partial_size > 0 && !continues_partial(queue, byte)) {
        abandon_partial(encoder);
    }
    if (queue->partial_size == 0 && !tkm_utf8_is_multibyte_lead(byte)) {
        tkm_queue_push(encoder, (byte < 0x80 ? byte : REPLACEMENT) | trust);
        return;
    }
    queue->partial[queue->partial_size++] = byte;
    queue->partial_trust |= trust;
    if (queue->partial_size == tkm_utf8_length(queue->partial[0])) {
        tkm_queue_push(encoder,
                       tkm_utf8_decode(queue->partial, queue->partial_size) | queue->partial_trust);
        queue->partial_size = 0;
        queue->partial_trust = 0;
    }
}

/* Reads one character or, if the first stage is in doubt, as many as it can need. */
static void read_characters(tkm_encoder *encoder, const tkm_stream *io) {
    const tkm_char_queue *queue = tkm_queue_of(encoder);
    uint32_t wanted = queue->size + 1;
    if (queue->stages[TKM_STAGE_RAW_TOKENS].next < queue->size) {
        wanted = queue->stages[TKM_STAGE_RAW_TOKENS].next + 1 +
                 encoder->splitter.vocab->normalizer->longest_special;
    }
    do {
        read_byte(encoder, io->text.data[io->done->read++], io->untrusted ? TKM_ITEM_UNTRUSTED : 0);
    } while (queue->size < wanted && io->done->read < io->text.size &&
             tkm_splitter_has_room(&encoder->splitter));
}

/* SentencePiece's normalizer, as the middle stage. Under remove_extra_whitespaces a U+2581 in the
 * text is dropped like a space at the end of a stretch, but nowhere else. */
TKM_OUTLINE void spaces_step(tkm_encoder *encoder) {
    const uint32_t flags = encoder->splitter.vocab->flags;
    const bool trims = (flags & TKM_VOCAB_TRIM_SPACES) != 0;
    tkm_stage *self = &tkm_queue_of(encoder)->stages[TKM_STAGE_NORMALIZE];
    const uint32_t item = tkm_queue_items(encoder)[self->next];
    const uint32_t code = item & TKM_ITEM_VALUE;
    const bool at_start = self->previous == TKM_STAGE_AT_START;
    if (item & TKM_ITEM_TOKEN) {
        tkm_queue_erase(encoder, TKM_STAGE_NORMALIZE, self->done, self->next - self->done);
        *self = (tkm_stage){self->done + 1, self->done + 1, TKM_STAGE_AT_START, 0, false};
        return;
    }
    if (trims && code == ' ' && (at_start || self->previous == ' ')) {
        tkm_queue_erase(encoder, TKM_STAGE_NORMALIZE, self->next, 1);
        return;
    }
    if (at_start && (flags & TKM_VOCAB_DUMMY_PREFIX)) {
        tkm_queue_insert(encoder, TKM_STAGE_NORMALIZE, self->next++, ' ');
    }
    self->previous = code;
    self->next++;
    if (!trims || (code != ' ' && code != TKM_META_SPACE)) {
        self->done = self->next;
    }
}

static bool step(tkm_encoder *encoder, uint32_t stage) {
    if (stage != TKM_STAGE_NORMALIZE) {
        return tkm_added_tokens_step(encoder, stage);
    }
    if (encoder->splitter.vocab->flags & TKM_VOCAB_NFC) {
        tkm_nfc_step(encoder);
    } else {
        spaces_step(encoder);
    }
    return true;
}

/* Takes each stage as far as it can go. Returns whether any moved. */
static bool run_stages(tkm_encoder *encoder) {
    const tkm_char_queue *queue = tkm_queue_of(encoder);
    bool moved = false;
    for (uint32_t stage = 0; stage < TKM_STAGE_COUNT; stage++) {
        while (queue->stages[stage].next < tkm_queue_limit(queue, stage) &&
               tkm_splitter_has_room(&encoder->splitter) && step(encoder, stage)) {
            moved = true;
        }
    }
    return moved;
}

/* Gives the splitter the first item, which every stage has passed on. */
TKM_OUTLINE void hand_over(tkm_encoder *encoder) {
    const uint32_t item = tkm_queue_pop(encoder);
    if (item == TKM_ITEM_END) {
        tkm_close_at_end(encoder);
    } else if (item & TKM_ITEM_TOKEN) {
        tkm_close_at(encoder, item & TKM_ITEM_VALUE);
    } else {
        uint8_t bytes[4];
        uint32_t size = tkm_utf8_encode(bytes, item & TKM_ITEM_VALUE);
        tkm_splitter_append(&encoder->splitter, bytes, size);
    }
}

/* Whether NFC holds the last characters only to learn if `next` attaches. ASCII never does. */
static bool can_flush(const tkm_encoder *encoder, uint8_t next) {
    const tkm_char_queue *queue = tkm_queue_of(encoder);
    const tkm_stage *stage = &queue->stages[TKM_STAGE_NORMALIZE];
    return (encoder->splitter.vocab->flags & TKM_VOCAB_NFC) && next < 0x80 &&
           stage->done < stage->next && stage->next == queue->size;
}

/* Whether the stages are in the middle of ordinary text, with nothing held or pending. */
static bool is_idle(const tkm_char_queue *queue) {
    bool idle = queue->size == 0 && queue->partial_size == 0;
    for (uint32_t i = 0; idle && i < TKM_STAGE_COUNT; i++) {
        idle = !queue->stages[i].stripping && queue->stages[i].previous != TKM_STAGE_AT_START;
    }
    return idle;
}

/* The size of the ASCII at the start of `text` that no stage would change or hold. To be sure of a
 * byte takes the two after it, since the second of those could compose with the first. */
static size_t plain_size(const tkm_vocab *vocab, const uint8_t *text, size_t size) {
    const uint32_t *leads = vocab->special_leads;
    size_t plain = 0;
    for (size_t i = 0; i + 2 < size && (text[i] | text[i + 1] | text[i + 2]) < 0x80; i++) {
        if (leads[text[i]] != 0 && tkm_special_may_start(leads, text[i], text[i + 1])) {
            break;
        }
        if (text[i] > ' ') {
            plain = i + 1;
        } else if (text[i + 1] == ' ' && (vocab->flags & TKM_VOCAB_TRIM_SPACES)) {
            break;
        }
    }
    return plain;
}

/* The quick way, past the stages. Returns whether it read any text. */
static bool read_plain(tkm_encoder *encoder, const tkm_stream *io) {
    tkm_splitter_ *splitter = &encoder->splitter;
    const uint8_t *text = io->text.data + io->done->read;
    if (!is_idle(tkm_queue_of(encoder))) {
        return false;
    }
    size_t room = splitter->capacity - splitter->size - TKM_SPLITTER_PUSH_ROOM;
    size_t size = plain_size(splitter->vocab, text, tkm_min(io->text.size - io->done->read, room));
    if (size == 0) {
        return false;
    }
    tkm_splitter_append(splitter, text, (uint32_t)size);
    io->done->read += size;
    for (uint32_t i = 0; i < TKM_STAGE_COUNT; i++) {
        tkm_queue_of(encoder)->stages[i].previous = text[size - 1];
    }
    return true;
}

/* Gives the stages more to do. Returns false if there is no more text yet. */
TKM_OUTLINE bool read_more(tkm_encoder *encoder, const tkm_stream *io) {
    if (io->done->read == io->text.size) {
        if (!io->final || encoder->ended) {
            return false;
        }
        abandon_partial(encoder);
        tkm_queue_push(encoder, TKM_ITEM_END);
        encoder->ended = true;
    } else if (can_flush(encoder, io->text.data[io->done->read])) {
        tkm_nfc_flush(encoder);
    } else if (!read_plain(encoder, io)) {
        read_characters(encoder, io);
    }
    return true;
}

bool tkm_normalizer_read(tkm_encoder *encoder, const tkm_stream *io) {
    bool progressed = false;
    if (encoder->boundary != TKM_NO_TOKEN) { /* it has been written, and so ends any series */
        encoder->boundary = TKM_NO_TOKEN;
        tkm_queue_of(encoder)->after_unknown = false;
    }
    while (!encoder->closing && tkm_splitter_has_room(&encoder->splitter)) {
        if (tkm_queue_of(encoder)->stages[TKM_STAGE_COUNT - 1].done > 0) {
            hand_over(encoder);
        } else if (!run_stages(encoder) && !read_more(encoder, io)) {
            break;
        }
        progressed = true;
    }
    return progressed;
}

void tkm_normalizer_fill_unknown(tkm_encoder *encoder, tkm_token *tokens, uint32_t count) {
    tkm_char_queue *queue = tkm_queue_of(encoder);
    for (uint32_t i = 0; i < count; i++) {
        bool is_unknown = tokens[i] == TKM_NO_TOKEN;
        if (is_unknown && !queue->after_unknown) {
            tokens[i] = encoder->splitter.vocab->normalizer->unknown;
        }
        queue->after_unknown = is_unknown;
    }
}
