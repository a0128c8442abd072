/* Text to tokens and back, as streams: the result never depends on where the input is split. */
#ifndef TOKMOTE_TOKENIZER_H
#define TOKMOTE_TOKENIZER_H

#include "tokmote/vocab.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TKM_ENCODE_ADD_SPECIAL   0x1u /* add BOS and EOS where the vocabulary wants them */
#define TKM_ENCODE_PARSE_SPECIAL 0x2u /* let text spell control tokens; not for untrusted text */
#define TKM_ENCODE_CONTINUE      0x4u /* the text goes on from earlier text: add no BOS or space */
#define TKM_DECODE_SPECIAL       0x1u /* spell out control tokens rather than drop them */

typedef struct {
    uint32_t settled, position;
    uint16_t state;
    bool matched;
} tkm_pattern_cursor_;

typedef struct {
    const tkm_vocab *vocab;
    uint8_t *text;
    uint32_t *cells;
    uint32_t capacity, size, head, searched, settled;
    uint8_t partial[4], partial_size;
    bool wants_space;
    tkm_pattern_cursor_ cursors[TKM_MAX_PATTERNS_];
} tkm_splitter_;

typedef struct tkm_encoder {
    /* The bytes so far that the vocabulary cannot spell. They are left out or, for a SentencePiece
     * model, become its unknown token. */
    uint32_t dropped;

    /* private */
    tkm_splitter_ splitter;
    uint8_t *held;
    uint32_t held_size, next_cell, end_cell;
    tkm_token boundary;
    uint8_t options;
    bool closing, stripping, ended, has_untrusted;
} tkm_encoder;

/* The work area needed for runs of up to `run` bytes: about five bytes for each. A run is text
 * with no safe cut, such as one word, one stretch of whitespace, or a letter and its combining
 * marks. The text as a whole may be of any length. */
size_t tkm_encoder_work_size(const tkm_vocab *vocab, size_t run);

/* The same for an export's images.h. `piece` is the longest piece's size if the vocabulary has no
 * pre-tokenizer, and otherwise 0; `window` is its look-ahead for special tokens. */
#define TKM_ENCODER_WORK_SIZE_(run, piece, window) (5 * ((size_t)(run) + (piece) + 32) + (window))

/* The reverse: the longest run that `work_size` is sure to hold; 0 if it is too small to use. */
size_t tkm_encoder_max_run(const tkm_vocab *vocab, size_t work_size);

/* Starts one text. `options` are TKM_ENCODE_ bits. `vocab` and `work` must outlive `encoder`. */
tkm_status tkm_encoder_init(tkm_encoder *encoder, const tkm_vocab *vocab, uint32_t options,
                            void *work, size_t work_size);

/* Takes text split anywhere, even inside a character, and keeps no pointer to it. Always sets
 * *done. On TKM_OUTPUT_FULL, call again with the unread bytes. On TKM_ERR_RUN_TOO_LONG the
 * tokens written so far are right, but this text can go no further. The run at fault is the one
 * that was being read at done->read. */
tkm_status tkm_encoder_feed(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                            const uint8_t *text, size_t text_size, tkm_progress *done);

/* Like tkm_encoder_feed(), for the parts of a text that come from a user or a tool. Whatever the
 * options, they never become a control or user-defined token, alone or with their neighbours,
 * except a user-defined token for whitespace or for one character. In every other way they are
 * tokenized as part of the whole text. */
tkm_status tkm_encoder_feed_untrusted(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                                      const uint8_t *text, size_t text_size, tkm_progress *done);

/* Ends the text and writes the tokens held back. Repeat while it returns TKM_OUTPUT_FULL. */
tkm_status tkm_encoder_finish(tkm_encoder *encoder, tkm_token *out, size_t out_count,
                              tkm_progress *done);

typedef struct tkm_decoder {
    /* private */
    const tkm_vocab *vocab;
    const tkm_token *kept;
    size_t kept_count;
    uint32_t options, offset;
    uint8_t partial[4], partial_size;
    bool strip_space;
} tkm_decoder;

/* Starts one sequence. `options` are TKM_DECODE_ bits. `vocab` must outlive `decoder`. */
void tkm_decoder_init(tkm_decoder *decoder, const tkm_vocab *vocab, uint32_t options);

/* Spells out these control tokens, such as a grammar's markers, even without TKM_DECODE_SPECIAL.
 * They ascend, and must stay valid while the decoder is fed. */
void tkm_decoder_keep(tkm_decoder *decoder, const tkm_token *tokens, size_t count);

/* Writes whole characters, and holds back one that a later token may complete. Bytes that are
 * not UTF-8 pass through. Always sets *done. On TKM_OUTPUT_FULL, call again with the unread
 * tokens. TKM_ERR_SPACE means that `out` cannot hold one character; four bytes always can. */
tkm_status tkm_decoder_feed(tkm_decoder *decoder, uint8_t *out, size_t out_size,
                            const tkm_token *tokens, size_t token_count, tkm_progress *done);

/* Writes the bytes of a character that was never completed: three at most. */
tkm_status tkm_decoder_finish(tkm_decoder *decoder, uint8_t *out, size_t out_size,
                              tkm_progress *done);

#ifdef __cplusplus
}
#endif
#endif
