/* How the encoder reads text for a vocabulary that has a NORM section.
 *
 * It decodes UTF-8, cuts out the special tokens that match raw text, normalizes the text between
 * them, and cuts out those that match normalized text. The splitter gets what is left. */
#ifndef TKM_NORMALIZER_H
#define TKM_NORMALIZER_H

#include "stream.h"

/* Lays the encoder's splitter and its queue out in the work area. */
void tkm_normalizer_init(tkm_encoder *encoder, const tkm_vocab *vocab, uint32_t *work,
                         size_t work_size);

/* Fills the splitter up to the next boundary. Returns false if there was nothing to do. */
bool tkm_normalizer_read(tkm_encoder *encoder, const tkm_stream *io);

/* Puts one unknown token, if the vocabulary has one, in place of each series of TKM_NO_TOKEN. A
 * series can go on from the run before. */
void tkm_normalizer_fill_unknown(tkm_encoder *encoder, tkm_token *tokens, uint32_t count);

#endif
