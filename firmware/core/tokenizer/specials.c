#include "specials.h"

static tkm_match longest_at(const tkm_vocab *vocab, tkm_bytes text, size_t start,
                            uint32_t excluded) {
    if (!tkm_vocab_is_lead(vocab, text.data[start])) {
        return (tkm_match){TKM_NO_TOKEN, 0, false};
    }
    tkm_bytes rest = {text.data + start, text.size - start};
    return tkm_order_longest(vocab, &vocab->specials, rest, excluded);
}

tkm_match tkm_special_at(const tkm_vocab *vocab, tkm_bytes text, bool final, uint32_t excluded) {
    for (;;) {
        /* Follow ever longer overlapping matches to one that nothing beats. */
        tkm_match winner = {TKM_NO_TOKEN, 0, false};
        size_t start = 0;
        for (size_t i = 0; i == 0 || i < start + winner.size; i++) {
            tkm_match rival = longest_at(vocab, text, i, excluded);
            if (rival.open && !final) {
                return rival;
            }
            if (vocab->flags & TKM_VOCAB_LEFTMOST) {
                return (tkm_match){rival.token, rival.size, false};
            }
            if (rival.size > winner.size) {
                winner = (tkm_match){rival.token, rival.size, false};
                start = i;
            }
        }
        if (start == 0) {
            return winner;
        }
        /* That match is cut out, so search again in just the text before it. */
        text.size = start;
        final = true;
    }
}
