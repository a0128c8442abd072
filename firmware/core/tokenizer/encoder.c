/* The encoder's pipeline: special tokens, then the splitter, then merging.
 *
 * Special tokens, BOS and EOS are boundaries. At one, the encoder closes the splitter, drains
 * it, writes the boundary token, and only then reads on.
 *
 * For a vocabulary that has one, the normalizer takes the place of the first step. */
#include "../base/utf8.h"
#include "../vocab/normalizer_tables.h"
#include "merge.h"
#include "normalizer.h"
#include "specials.h"

#define MAX_RUN ((size_t)1 << 24)

TKM_STATIC_ASSERT(TKM_ENCODER_WORK_SIZE_(1, 1, 0) == (2 + TKM_SPLITTER_SLACK) * TKM_BYTES_PER_CELL,
                  cells_fit);

size_t tkm_encoder_work_size(const tkm_vocab *vocab, size_t run) {
    return TKM_ENCODER_WORK_SIZE_(run, tkm_splitter_piece_room(vocab), vocab->special_window);
}

size_t tkm_encoder_max_run(const tkm_vocab *vocab, size_t work_size) {
    size_t fixed = tkm_encoder_work_size(vocab, 0);
    return work_size < fixed ? 0 : tkm_min((work_size - fixed) / TKM_BYTES_PER_CELL, MAX_RUN);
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
    *encoder = (tkm_encoder){.options = (uint8_t)options};
    if (tkm_has_normalizer(vocab)) {
        tkm_normalizer_init(encoder, vocab, work, tkm_encoder_work_size(vocab, run));
    } else {
        uint32_t capacity = (uint32_t)run + tkm_splitter_piece_room(vocab) + TKM_SPLITTER_SLACK;
        encoder->held = (uint8_t *)work + capacity * TKM_BYTES_PER_CELL;
        tkm_splitter_init(&encoder->splitter, vocab, work, capacity);
    }
    uint32_t opening = options & TKM_ENCODE_CONTINUE ? 0 : vocab->flags;
    tkm_close_at(encoder, tkm_token_to_add(encoder, opening & TKM_VOCAB_ADD_BOS, vocab->bos));
    encoder->splitter.wants_space =
        (opening & (TKM_VOCAB_ADD_SPACE | TKM_VOCAB_DUMMY_PREFIX)) == TKM_VOCAB_ADD_SPACE;
    return TKM_OK;
}

/* The unread text, no longer than the special window: bytes held from earlier calls, followed by
 * a copy of the caller's. */
static tkm_bytes peek(tkm_encoder *encoder, const tkm_stream *io) {
    size_t room = encoder->splitter.vocab->special_window - encoder->held_size;
    size_t fresh = tkm_min(io->text.size - io->done->read, room);
    if (fresh > 0) {
        memcpy(encoder->held + encoder->held_size, io->text.data + io->done->read, fresh);
    }
    return (tkm_bytes){encoder->held, encoder->held_size + fresh};
}

static void consume(tkm_encoder *encoder, const tkm_stream *io, size_t count) {
    size_t from_held = tkm_min(count, encoder->held_size);
    if (from_held > 0) {
        encoder->held_size -= (uint32_t)from_held;
        memmove(encoder->held, encoder->held + from_held, encoder->held_size);
    }
    io->done->read += count - from_held;
}

/* The special token at the start of the unread text. Of untrusted text, only leading whitespace is
 * searched. So the held bytes are always trusted or whitespace, and need no mark of their own. */
static tkm_match find_special(tkm_encoder *encoder, const tkm_stream *io, tkm_bytes ahead) {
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
static bool read_item(tkm_encoder *encoder, const tkm_stream *io) {
    const tkm_vocab *vocab = encoder->splitter.vocab;
    uint8_t byte = encoder->held_size > 0 ? encoder->held[0] : io->text.data[io->done->read];
    encoder->stripping = encoder->stripping && tkm_is_ascii_space(byte);
    if (encoder->stripping) {
        consume(encoder, io, 1);
        return true;
    }
    if (tkm_vocab_is_lead(vocab, byte)) {
        tkm_bytes ahead = peek(encoder, io);
        tkm_match special = find_special(encoder, io, ahead);
        if (special.open) {
            io->done->read = io->text.size;
            encoder->held_size = (uint32_t)ahead.size;
            return false;
        }
        if (special.size > 0) {
            consume(encoder, io, special.size);
            tkm_close_at(encoder, special.token);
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
static bool read_plain(tkm_encoder *encoder, const tkm_stream *io) {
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
TKM_OUTLINE bool read_text(tkm_encoder *encoder, const tkm_stream *io) {
    bool progressed = false;
    while (!encoder->closing && !encoder->ended && tkm_splitter_has_room(&encoder->splitter)) {
        if (encoder->held_size > 0 || io->done->read < io->text.size) {
            progressed |= read_plain(encoder, io);
            if (!read_item(encoder, io)) {
                break;
            }
        } else if (io->final) {
            tkm_close_at_end(encoder);
            encoder->ended = true;
        } else {
            break;
        }
        progressed = true;
    }
    return progressed;
}

/* Returns false if there is a token and no room for it. */
static bool write_token(const tkm_stream *io, tkm_token token) {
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
TKM_OUTLINE bool write_runs(tkm_encoder *encoder, const tkm_stream *io) {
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
        if (tkm_has_normalizer(run.vocab)) {
            tkm_normalizer_fill_unknown(encoder, run.cells, count);
        }
        encoder->end_cell = start + count;
    }
}

/* Writes what is ready and reads more, in turn, until the text or the output runs out. */
static tkm_status pump(tkm_encoder *encoder, const tkm_stream *io) {
    do {
        if (!write_runs(encoder, io) || (encoder->closing && !write_token(io, encoder->boundary))) {
            return TKM_OUTPUT_FULL;
        }
        encoder->closing = false;
        if (!tkm_splitter_has_room(&encoder->splitter)) {
            return TKM_ERR_RUN_TOO_LONG;
        }
    } while (tkm_has_normalizer(encoder->splitter.vocab) ? tkm_normalizer_read(encoder, io)
                                                         : read_text(encoder, io));
    return TKM_OK;
}

TKM_INLINE tkm_status feed(tkm_encoder *encoder, const tkm_stream *io) {
    *io->done = (tkm_progress){0, 0};
    return encoder->ended ? TKM_ERR_ARGUMENT : pump(encoder, io);
}

tkm_status tkm_encoder_feed(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                            const uint8_t *text, size_t text_size, tkm_progress *done) {
    return feed(encoder, &(tkm_stream){out, out_count, {text, text_size}, false, false, done});
}

tkm_status tkm_encoder_feed_untrusted(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                                      const uint8_t *text, size_t text_size, tkm_progress *done) {
    encoder->has_untrusted = true;
    return feed(encoder, &(tkm_stream){out, out_count, {text, text_size}, false, true, done});
}

tkm_status tkm_encoder_finish(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                              tkm_progress *done) {
    *done = (tkm_progress){0, 0};
    return pump(encoder, &(tkm_stream){out, out_count, {encoder->held, 0}, true, false, done});
}
