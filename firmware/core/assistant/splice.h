/* Tokenizes the part of a prompt that varies: a user's or a tool's text, changed as the chat
 * template would change it, between two constant pieces of that template. */
#ifndef TKM_SPLICE_H
#define TKM_SPLICE_H

#include "assistant_image.h"

/* Starts the encoder in the scratch area. `text` must stay valid until all has been read. */
tkm_status tkm_splice_start(tkm_assistant *assistant, const tkm_splice *splice, tkm_bytes text);

/* Writes up to TKM_MAX_BATCH ids, and sets *count. Repeat while it returns TKM_OUTPUT_FULL. */
tkm_status tkm_splice_read(tkm_splice_reader_ *reader, tkm_token *ids, uint32_t *count);

#endif
