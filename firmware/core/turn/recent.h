/* The last few accepted tokens, newest first. Forced text may go on with a word that they began. */
#ifndef TKM_RECENT_H
#define TKM_RECENT_H

#include "../base/base.h"
#include "tokmote/turn.h"

TKM_INLINE void tkm_recent_push(tkm_token *recent, tkm_token token) {
    for (size_t i = TKM_RECENT_TOKENS_ - 1; i > 0; i--) {
        recent[i] = recent[i - 1];
    }
    recent[0] = token;
}

#endif
