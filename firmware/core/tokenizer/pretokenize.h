/* Runs a pre-tokenizer's patterns over a stream of characters.
 *
 * A pre-tokenizer splits text into words and the like before merging. Each of its regular
 * expressions is compiled to a DFA, which subdivides the pieces of the one before it. A pattern
 * passes text on as soon as no cut of its own can fall inside it, so a long match or a long
 * unmatched stretch needs no memory. */
#ifndef TKM_PRETOKENIZE_H
#define TKM_PRETOKENIZE_H

#include "../vocab/lookup.h"
#include "tokmote/tokenizer.h"

/* In the cell of the byte that starts a piece. */
#define TKM_CELL_CUT 1u

/* The same for a part of a piece that was too long to hold whole. No pattern reads such a cell. */
#define TKM_CELL_FRAGMENT 2u

/* Marks the cuts that the splitter's text decides. Returns how far they are final. */
uint32_t tkm_pretokenize(tkm_splitter_ *splitter);

#endif
