#include "../base/utf8.h"
#include "../vocab/normalizer_tables.h"
#include "tokmote/tokenizer.h"

typedef struct {
    uint8_t *out;
    size_t out_size;
    tkm_progress *done;
} stream;

void tkm_decoder_init(tkm_decoder *decoder, const tkm_vocab *vocab, uint32_t options) {
    bool strip_space = (vocab->flags & TKM_VOCAB_STRIP_SPACE) != 0;
    *decoder = (tkm_decoder){.vocab = vocab, .options = options, .strip_space = strip_space};
}

void tkm_decoder_keep(tkm_decoder *decoder, const tkm_token *tokens, size_t count) {
    decoder->kept = tokens;
    decoder->kept_count = count;
}

TKM_INLINE bool has_room(const stream *io, size_t size) {
    return io->out_size - io->done->written >= size;
}

static void flush(tkm_decoder *decoder, const stream *io) {
    for (uint32_t i = 0; i < decoder->partial_size; i++) {
        io->out[io->done->written++] = decoder->partial[i];
    }
    decoder->partial_size = 0;
}

/* Returns false, without taking the byte, if a character is due and does not fit. */
static bool write_byte(tkm_decoder *decoder, const stream *io, uint8_t byte) {
    if (!tkm_utf8_is_continuation(byte)) {
        if (!has_room(io, decoder->partial_size)) {
            return false;
        }
        flush(decoder, io);
    }
    uint8_t lead = decoder->partial_size > 0 ? decoder->partial[0] : byte;
    uint32_t size = decoder->partial_size + 1u;
    bool completes = !tkm_utf8_is_multibyte_lead(lead) || size == tkm_utf8_length(lead);
    if (completes && !has_room(io, size)) {
        return false;
    }
    decoder->partial[decoder->partial_size++] = byte;
    if (completes) {
        flush(decoder, io);
    }
    return true;
}

/* What stands for a hidden token: nothing, unless it is SentencePiece's unknown token. */
static tkm_bytes hidden_text(const tkm_vocab *vocab, tkm_token token) {
    if (!tkm_has_normalizer(vocab) || token != vocab->normalizer->unknown) {
        return (tkm_bytes){NULL, 0};
    }
    tkm_section text = tkm_normalizer_table(vocab, TKM_NORM_UNKNOWN_TEXT);
    return (tkm_bytes){(const uint8_t *)text.words, text.size};
}

/* Skips the space that the encoder put before the text, if `piece` starts with it. */
static void strip_space(tkm_decoder *decoder, tkm_token token, tkm_bytes piece) {
    const tkm_vocab *vocab = decoder->vocab;
    bool has_space = piece.size > 0 && piece.data[0] == ' ';
    decoder->strip_space = false;
    if (vocab->flags & TKM_VOCAB_STRIP_TEXT) {
        /* To sentencepiece, the space of a byte token or of the unknown token is not a U+2581. */
        bool is_literal = vocab->kind == TKM_KIND_SPM &&
                          (tkm_vocab_attributes(vocab, token) & (TKM_ATTR_BYTE | TKM_ATTR_UNKNOWN));
        has_space = has_space && !is_literal;
        bool strips_all = has_space && (vocab->flags & TKM_VOCAB_TRIM_SPACES);
        decoder->strip_space = piece.size == (strips_all ? 1 : 0);
    }
    decoder->offset = has_space;
}

/* Writes the rest of a token. Returns false if the output fills first. */
static bool write_token(tkm_decoder *decoder, const stream *io, tkm_token token) {
    tkm_bytes piece = tkm_vocab_piece(decoder->vocab, token);
    if (!(decoder->options & TKM_DECODE_SPECIAL) &&
        (tkm_vocab_attributes(decoder->vocab, token) & TKM_ATTR_HIDDEN) &&
        !tkm_contains(decoder->kept, decoder->kept_count, token)) {
        piece = hidden_text(decoder->vocab, token);
    }
    if (decoder->strip_space) {
        strip_space(decoder, token, piece);
    }
    for (; decoder->offset < piece.size; decoder->offset++) {
        if (!write_byte(decoder, io, piece.data[decoder->offset])) {
            return false;
        }
    }
    decoder->offset = 0;
    return true;
}

/* Writes the tokens from done->read on, whatever they hold and wherever the output fills. */
TKM_OUTLINE tkm_status write_tokens(tkm_decoder *decoder, const stream *io, const tkm_token *tokens,
                                    size_t token_count) {
    tkm_progress *done = io->done;
    tkm_decoder advanced = *decoder;
    while (done->read < token_count && write_token(&advanced, io, tokens[done->read])) {
        done->read++;
    }
    if (done->read < token_count && done->written == 0) {
        done->read = 0;
        return TKM_ERR_SPACE;
    }
    *decoder = advanced;
    return done->read < token_count ? TKM_OUTPUT_FULL : TKM_OK;
}

/* The quick way, for a token that is not hidden, is all ASCII and fits. Returns whether it was. */
TKM_INLINE bool copy_plain(const tkm_vocab *vocab, const stream *io, tkm_token token) {
    if (tkm_range_value(&vocab->attributes, TKM_ATTRIBUTE_BITS, token) & TKM_ATTR_HIDDEN) {
        return false;
    }
    const tkm_bytes piece = tkm_vocab_piece(vocab, token);
    if (piece.size == 0 || !has_room(io, piece.size)) {
        return false;
    }
    uint8_t *out = io->out + io->done->written;
    const uint8_t *byte = piece.data;
    do {
        if (*byte >= 0x80) {
            return false;
        }
        *out++ = *byte++;
    } while (byte != piece.data + piece.size);
    io->done->written += piece.size;
    return true;
}

tkm_status tkm_decoder_feed(tkm_decoder *decoder, uint8_t *out, size_t out_size,
                            const tkm_token *tokens, size_t token_count, tkm_progress *done) {
    const tkm_vocab *vocab = decoder->vocab;
    done->read = done->written = 0;
    for (size_t i = 0; i < token_count; i++) {
        if (tokens[i] >= vocab->size) {
            return TKM_ERR_TOKEN;
        }
    }
    const stream io = {out, out_size, done};
    if ((decoder->offset | decoder->partial_size | decoder->strip_space) == 0) {
        while (done->read < token_count && copy_plain(vocab, &io, tokens[done->read])) {
            done->read++;
        }
    }
    return done->read == token_count ? TKM_OK : write_tokens(decoder, &io, tokens, token_count);
}

tkm_status tkm_decoder_finish(tkm_decoder *decoder, uint8_t *out, size_t out_size,
                              tkm_progress *done) {
    *done = (tkm_progress){0, 0};
    if (out_size < decoder->partial_size) {
        return TKM_ERR_SPACE;
    }
    flush(decoder, &(stream){out, out_size, done});
    return TKM_OK;
}
