/* Byte-pair merging, for BPE and SentencePiece alike.
 *
 * Within any text, a token can only ever be formed by the same last merge as when its own
 * spelling is tokenized alone. So the image needs no list of pairs: two neighbours merge if
 * together they spell a mergeable token, and the token's rank says how soon. */
#ifndef TKM_MERGE_H
#define TKM_MERGE_H

#include "tokmote/vocab.h"

typedef struct {
    const tkm_vocab *vocab;
    uint32_t *cells; /* scratch space, one for each byte; the first holds the splitter's mark */
    const uint8_t *text;
    uint32_t size;
} tkm_run;

/* Tokenizes one run into its first cells, and returns the count. A byte that has no token
 * gives TKM_NO_TOKEN, and adds one to *dropped. */
uint32_t tkm_merge(const tkm_run *run, uint32_t *dropped);

/* In a few vocabularies, merging alone can form a control or user-defined token. If one of the
 * run's `count` tokens is such a marker, gives the run one token for each byte instead. Returns the
 * new count. */
uint32_t tkm_unmerge_markers(const tkm_run *run, uint32_t count, uint32_t *dropped);

#endif
