/* What a turn needs of allowed.c, beyond the public mask. */
#ifndef TKM_ALLOWED_H
#define TKM_ALLOWED_H

#include "tokmote/grammar.h"

/* Sets whether the list_few() of a mask from tkm_matcher_mask() may give a sieve: see sieve.h. */
void tkm_mask_permit_sieve(tkm_mask *mask, bool may_sieve);

#endif
