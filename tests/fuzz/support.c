/* Input, memory and fixtures. */
#include <stdio.h>

#include "../../firmware/core/base/crc32.h"
#include "fuzz.h"

#define MAX_BLOCKS 256u

static void *blocks[MAX_BLOCKS];
static size_t block_count;

void fuzz_fail(const char *promise, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

tkm_bytes fuzz_bytes(tkm_bytes *input, size_t most) {
    tkm_bytes taken = {input->data, most < input->size ? most : input->size};
    *input = (tkm_bytes){input->data + taken.size, input->size - taken.size};
    return taken;
}

uint8_t fuzz_byte(tkm_bytes *input) {
    tkm_bytes taken = fuzz_bytes(input, 1);
    return taken.size > 0 ? taken.data[0] : 0;
}

uint32_t fuzz_word(tkm_bytes *input) {
    uint32_t word = 0;
    tkm_bytes taken = fuzz_bytes(input, sizeof word);
    memcpy(&word, taken.data, taken.size);
    return word;
}

void *fuzz_allocate(size_t size) {
    REQUIRE(block_count < MAX_BLOCKS);
    void *block = malloc(size > 0 ? size : 1);
    REQUIRE(block != NULL);
    return blocks[block_count++] = block;
}

void *fuzz_copy(tkm_bytes bytes) {
    return memcpy(fuzz_allocate(bytes.size), bytes.data, bytes.size);
}

void fuzz_release(void) {
    while (block_count > 0) {
        free(blocks[--block_count]);
    }
}

uint8_t *fuzz_sealed(tkm_bytes image) {
    uint32_t *words = fuzz_copy(image);
    if (image.size >= 3 * sizeof *words) {
        words[2] = (uint32_t)image.size;
        words[1] = tkm_crc32((const uint8_t *)&words[2], image.size - 2 * sizeof *words);
    }
    return (uint8_t *)words;
}

tkm_bytes fuzz_fixture(const char *kind, uint32_t number) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s-%u", kind, number);
    FILE *file = fopen(name, "rb");
    REQUIRE(file != NULL && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *data = malloc(size);
    REQUIRE(data != NULL && fseek(file, 0, SEEK_SET) == 0 && fread(data, 1, size, file) == size);
    (void)fclose(file);
    return (tkm_bytes){data, size};
}

const tkm_vocab *fuzz_vocab(uint32_t choice) {
    static tkm_vocab vocabs[FUZZ_VOCABS];
    static tkm_bytes images[FUZZ_VOCABS];
    uint32_t i = choice % FUZZ_VOCABS;
    if (images[i].data == NULL) {
        images[i] = fuzz_fixture("vocab", i);
        REQUIRE(tkm_vocab_open(&vocabs[i], images[i].data, images[i].size) == TKM_OK);
    }
    return &vocabs[i];
}

const tkm_grammar *fuzz_grammar(uint32_t choice) {
    static tkm_grammar grammars[FUZZ_GRAMMARS];
    static tkm_bytes images[FUZZ_GRAMMARS];
    uint32_t i = choice % FUZZ_GRAMMARS;
    if (images[i].data == NULL) {
        images[i] = fuzz_fixture("grammar", i);
        const tkm_vocab *vocab = fuzz_vocab(0);
        REQUIRE(tkm_grammar_open(&grammars[i], vocab, images[i].data, images[i].size) == TKM_OK);
    }
    return &grammars[i];
}
