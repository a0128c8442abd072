/* Unicode's Normalization Form C, as the normalizer's middle stage.
 *
 * The stage holds one character and all that attach to it, decomposed and in canonical order. When
 * a character comes that does not attach, it composes those and passes them on. */
#ifndef TKM_NFC_H
#define TKM_NFC_H

#include "char_queue.h"

/* Reads the stage's next item. */
void tkm_nfc_step(tkm_encoder *encoder);

/* Passes on what the stage holds. Whatever comes next must not attach to it. */
void tkm_nfc_flush(tkm_encoder *encoder);

#endif
