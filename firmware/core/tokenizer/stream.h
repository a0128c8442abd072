/* What the encoder's two ways of reading text share. */
#ifndef TKM_STREAM_H
#define TKM_STREAM_H

#include "../vocab/lookup.h"
#include "splitter.h"

/* The arguments of one call. `final` says that no text comes after this. */
typedef struct {
    tkm_token *out;
    size_t out_count;
    tkm_bytes text;
    bool final, untrusted;
    tkm_progress *done;
} tkm_stream;

/* `token`, a BOS or an EOS, if both the caller and the vocabulary's `flag` ask for it. */
static inline tkm_token tkm_token_to_add(const tkm_encoder *encoder, uint32_t flag,
                                         tkm_token token) {
    bool wanted = (encoder->options & TKM_ENCODE_ADD_SPECIAL) != 0;
    return wanted && (encoder->splitter.vocab->flags & flag) ? token : TKM_NO_TOKEN;
}

/* Ends a stretch of text. Its tokens are written, and then `boundary`, before any more is read. */
static inline void tkm_close_at(tkm_encoder *encoder, tkm_token boundary) {
    tkm_splitter_close(&encoder->splitter);
    encoder->closing = true;
    encoder->boundary = boundary;
}

static inline void tkm_close_at_end(tkm_encoder *encoder) {
    tkm_token eos = encoder->splitter.vocab->eos;
    tkm_close_at(encoder, tkm_token_to_add(encoder, TKM_VOCAB_ADD_EOS, eos));
}

#endif
