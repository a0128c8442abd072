/* How the matcher sees a token: as text, or as an id that the grammar names. */
#ifndef TKM_MATCHER_H
#define TKM_MATCHER_H

#include "pda.h"

/* The bytes that a grammar sees of a token. As in llama.cpp, a NUL ends them. */
tkm_bytes tkm_matcher_text(const tkm_matcher *matcher, tkm_token token);

/* Whether the grammar names `token`, which then matches only as a whole. */
bool tkm_matcher_names(const tkm_matcher *matcher, tkm_token token);

#endif
