/* What the fuzzers share. Each runs in a folder of fixtures that tools/fuzz_inputs.py has made. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>
#include <string.h>

#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

/* Two vocabularies of each kind, the later with a normalizer, and then all of them as compact
 * images. Grammars use the first. */
#define FUZZ_VOCABS   12u
#define FUZZ_GRAMMARS 10u

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A promise of the library. Breaking one is a finding. */
#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(#promise, __FILE__, __LINE__))
__attribute__((noreturn)) void fuzz_fail(const char *promise, const char *file, int line);

/* These take from the front of `input`, and give zeros once it has run out. */
uint8_t fuzz_byte(tkm_bytes *input);
uint32_t fuzz_word(tkm_bytes *input);
tkm_bytes fuzz_bytes(tkm_bytes *input, size_t most);

/* Memory of exactly this size, so that the sanitizer sees any step outside it. It lasts until
 * fuzz_release(). */
void *fuzz_allocate(size_t size);
void *fuzz_copy(tkm_bytes bytes);
void fuzz_release(void);

/* A copy of an image with its size and checksum made right, to reach the checks behind them. */
uint8_t *fuzz_sealed(tkm_bytes image);

tkm_bytes fuzz_fixture(const char *kind, uint32_t number);
const tkm_vocab *fuzz_vocab(uint32_t choice);
const tkm_grammar *fuzz_grammar(uint32_t choice);

/* Encodes in chunks of `chunk` bytes, `room` tokens at a time. Sets *ids and *count. */
typedef struct {
    uint32_t options;
    size_t run, chunk, room;
    bool untrusted;
} fuzz_encoding;

tkm_status fuzz_encode(const tkm_vocab *vocab, fuzz_encoding how, tkm_bytes text, tkm_token **ids,
                       size_t *count);

/* Decodes `room` bytes at a time, which is at least 4. */
tkm_bytes fuzz_decode(const tkm_vocab *vocab, uint32_t options, const tkm_token *ids, size_t count,
                      size_t room);

/* Takes tokens that `choices` pick. Listing and checking must agree only if `trusted`. */
void fuzz_walk(const tkm_vocab *vocab, const tkm_grammar *grammar, tkm_bytes choices, bool trusted);

#endif
