/* The encoder's pipeline: special tokens, then the splitter, then merging.
 *
 * Special tokens, BOS and EOS are boundaries. At one, the encoder closes the splitter, drains
 * it, writes the boundary token, and only then reads on. */
#include "../base/utf8.h"
#include "merge.h"
#include "specials.h"
#include "splitter.h"

#define BYTES_PER_CELL (sizeof(uint32_t) + 1)
#define MAX_RUN        ((size_t)1 << 24)

TKM_STATIC_ASSERT(TKM_ENCODER_WORK_SIZE_(1, 1, 0) == (2 + TKM_SPLITTER_SLACK) * BYTES_PER_CELL,
                  cells_fit);

/* The arguments of one call. `final` says that no text comes after this. */
typedef struct {
    tkm_token *out;
    size_t out_count;
    tkm_bytes text;
    bool final, untrusted;
    tkm_progress *done;
} stream;

size_t tkm_encoder_work_size(const tkm_vocab *vocab, size_t run) {
    return TKM_ENCODER_WORK_SIZE_(run, tkm_splitter_piece_room(vocab), vocab->special_window);
}

size_t tkm_encoder_max_run(const tkm_vocab *vocab, size_t work_size) {
    size_t fixed = tkm_encoder_work_size(vocab, 0);
    return work_size < fixed ? 0 : tkm_min((work_size - fixed) / BYTES_PER_CELL, MAX_RUN);
}

static tkm_token added_token(const tkm_encoder *encoder, uint32_t flag, tkm_token token) {
    bool wanted = (encoder->options & TKM_ENCODE_ADD_SPECIAL) != 0;
    return wanted && (encoder->splitter.vocab->flags & flag) ? token : TKM_NO_TOKEN;
}

static void close_at(tkm_encoder *encoder, tkm_token boundary) {
    tkm_splitter_close(&encoder->splitter);
    encoder->closing = true;
    encoder->boundary = boundary;
}

tkm_status tkm_encoder_init(tkm_encoder *encoder, const tkm_vocab *vocab, uint32_t options,
                            void *work, size_t work_size) {
    if (!tkm_is_aligned(work)) {
        return TKM_ERR_ARGUMENT;
    }
    size_t run = tkm_encoder_max_run(vocab, work_size);
    if (work == NULL || run == 0) {
        return TKM_ERR_SPACE;
    }
    uint32_t capacity = (uint32_t)run + tkm_splitter_piece_room(vocab) + TKM_SPLITTER_SLACK;
    *encoder = (tkm_encoder){.options = options};
    encoder->held = (uint8_t *)work + capacity * BYTES_PER_CELL;
    tkm_splitter_init(&encoder->splitter, vocab, work, capacity);
    uint32_t opening = options & TKM_ENCODE_CONTINUE ? 0 : TKM_VOCAB_ADD_BOS | TKM_VOCAB_ADD_SPACE;
    close_at(encoder, added_token(encoder, opening & TKM_VOCAB_ADD_BOS, vocab->bos));
    encoder->splitter.wants_space = (vocab->flags & opening & TKM_VOCAB_ADD_SPACE) != 0;
    return TKM_OK;
}

/* The unread text, no longer than the special window: bytes held from earlier calls, followed by
 * a copy of the caller's. */
static tkm_bytes peek(tkm_encoder *encoder, const stream *io) {
    size_t room = encoder->splitter.vocab->special_window - encoder->held_size;
    size_t fresh = tkm_min(io->text.size - io->done->read, room);
    if (fresh > 0) {
        memcpy(encoder->held + encoder->held_size, io->text.data + io->done->read, fresh);
    }
    return (tkm_bytes){encoder->held, encoder->held_size + fresh};
}

static void consume(tkm_encoder *encoder, const stream *io, size_t count) {
    size_t from_held = tkm_min(count, encoder->held_size);
    if (from_held > 0) {
        encoder->held_size -= (uint32_t)from_held;
        memmove(encoder->held, encoder->held + from_held, encoder->held_size);
    }
    io->done->read += count - from_held;
}

/* The special token at the start of the unread text. Of untrusted text, only leading whitespace is
 * searched. So the held bytes are always trusted or whitespace, and need no mark of their own. */
static tkm_match find_special(tkm_encoder *encoder, const stream *io, tkm_bytes ahead) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    bool final = io->final || ahead.size == vocab->special_window;
    bool hidden = !(encoder->options & TKM_ENCODE_PARSE_SPECIAL);
    if (io->untrusted) {
        size_t size = encoder->held_size;
        while (size < ahead.size && tkm_is_ascii_space(ahead.data[size])) {
            size++;
        }
        if (size == 0) {
            return (tkm_match){TKM_NO_TOKEN, 0, false};
        }
        final |= size < ahead.size;
        hidden |= tkm_is_ascii_space(ahead.data[0]);
        ahead.size = size;
    }
    return tkm_special_at(vocab, ahead, final, hidden ? TKM_ATTR_HIDDEN : 0);
}

/* Reads one byte or one special token. Returns false if that must wait for more text. */
static bool read_item(tkm_encoder *encoder, const stream *io) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    uint8_t byte = encoder->held_size > 0 ? encoder->held[0] : io->text.data[io->done->read];
    encoder->stripping = encoder->stripping && tkm_is_ascii_space(byte);
    if (encoder->stripping) {
        consume(encoder, io, 1);
        return true;
    }
    if (vocab->special_leads[byte] != 0) {
        tkm_bytes ahead = peek(encoder, io);
        tkm_match special = find_special(encoder, io, ahead);
        if (special.open) {
            io->done->read = io->text.size;
            encoder->held_size = (uint32_t)ahead.size;
            return false;
        }
        if (special.size > 0) {
            consume(encoder, io, special.size);
            close_at(encoder, special.token);
            encoder->stripping = tkm_vocab_attributes(vocab, special.token) & TKM_ATTR_RSTRIP;
            return true;
        }
    }
    tkm_splitter_push(&encoder->splitter, byte);
    consume(encoder, io, 1);
    return true;
}

/* The quick way through ASCII that starts no special token. Returns whether it read any. It
 * always leaves a byte to read, and room to push it. */
static bool read_plain(tkm_encoder *encoder, const stream *io) {
    if (encoder->held_size > 0 || encoder->stripping) {
        return false;
    }
    size_t *read = &io->done->read;
    size_t count =
        tkm_splitter_push_plain(&encoder->splitter, io->text.data + *read, io->text.size - *read);
    *read += count;
    return count > 0;
}

/* Fills the splitter up to the next boundary. Returns false if there was nothing to give it. */
static bool read_text(tkm_encoder *encoder, const stream *io) {
    bool progressed = false;
    while (!encoder->closing && !encoder->ended && tkm_splitter_has_room(&encoder->splitter)) {
        if (encoder->held_size > 0 || io->done->read < io->text.size) {
            progressed |= read_plain(encoder, io);
            if (!read_item(encoder, io)) {
                break;
            }
        } else if (io->final) {
            tkm_token eos = encoder->splitter.vocab->eos;
            close_at(encoder, added_token(encoder, TKM_VOCAB_ADD_EOS, eos));
            encoder->ended = true;
        } else {
            break;
        }
        progressed = true;
    }
    return progressed;
}

/* Returns false if there is a token and no room for it. */
static bool write_token(const stream *io, tkm_token token) {
    if (token == TKM_NO_TOKEN) {
        return true;
    }
    if (io->done->written == io->out_count) {
        return false;
    }
    io->out[io->done->written++] = token;
    return true;
}

/* Merges and writes every run that is ready. Returns false if the output fills first. */
static bool write_runs(tkm_encoder *encoder, const stream *io) {
    tkm_splitter_ *splitter = &encoder->splitter;
    for (;;) {
        for (; encoder->next_cell < encoder->end_cell; encoder->next_cell++) {
            if (!write_token(io, splitter->cells[encoder->next_cell])) {
                return false;
            }
        }
        if (!tkm_splitter_take(splitter, &encoder->next_cell, &encoder->end_cell)) {
            return true;
        }
        uint32_t start = encoder->next_cell;
        const tkm_run run = {splitter->vocab, splitter->cells + start, splitter->text + start,
                             encoder->end_cell - start};
        uint32_t count = tkm_merge(&run, &encoder->dropped);
        if (encoder->has_untrusted) {
            count = tkm_unmerge_markers(&run, count, &encoder->dropped);
        }
        encoder->end_cell = start + count;
    }
}

/* Writes what is ready and reads more, in turn, until the text or the output runs out. */
static tkm_status pump(tkm_encoder *encoder, const stream *io) {
    do {
        if (!write_runs(encoder, io) || (encoder->closing && !write_token(io, encoder->boundary))) {
            return TKM_OUTPUT_FULL;
        }
        encoder->closing = false;
        if (!tkm_splitter_has_room(&encoder->splitter)) {
            return TKM_ERR_RUN_TOO_LONG;
        }
    } while (read_text(encoder, io));
    return TKM_OK;
}

TKM_INLINE tkm_status feed(tkm_encoder *encoder, const stream *io) {
    *io->done = (tkm_progress){0, 0};
    return encoder->ended ? TKM_ERR_ARGUMENT : pump(encoder, io);
}

tkm_status tkm_encoder_feed(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                            const uint8_t *text, size_t text_size, tkm_progress *done) {
    return feed(encoder, &(stream){out, out_count, {text, text_size}, false, false, done});
}

tkm_status tkm_encoder_feed_untrusted(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                                      const uint8_t *text, size_t text_size, tkm_progress *done) {
    encoder->has_untrusted = true;
    return feed(encoder, &(stream){out, out_count, {text, text_size}, false, true, done});
}

tkm_status tkm_encoder_finish(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                              tkm_progress *done) {
    *done = (tkm_progress){0, 0};
    return pump(encoder, &(stream){out, out_count, {encoder->held, 0}, true, false, done});
}
