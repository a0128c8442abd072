/* Any vocabulary image with a right checksum. One that opens must be safe for every part to use. */
#include "fuzz.h"

#define TEXT_SIZE         64u
#define MOST_TOKENS_TRIED 2048u /* more would only be slower */

static void use_sampler(const tkm_vocab *vocab, const tkm_token *ids, size_t count) {
    static tkm_sampler sampler;
    tkm_sampler_config config = tkm_sampler_defaults(vocab);
    config.dry_multiplier = 1.0f;
    config.ignore_eos = 1;
    const size_t size = 8192;
    if (tkm_sampler_init(&sampler, &config, vocab->size, fuzz_allocate(size), size) != TKM_OK) {
        return;
    }
    for (size_t i = 0; i < count; i++) {
        REQUIRE(tkm_sampler_accept(&sampler, ids[i]) == TKM_OK);
    }
    tkm_token boosted[4];
    tkm_sampler_boosted(&sampler, boosted, sizeof boosted / sizeof *boosted, 0, &count);
}

/* A fixture's grammar, made out to be for this vocabulary. HEAD is its first section. */
static void use_grammar(const tkm_vocab *vocab, tkm_bytes choices) {
    static tkm_bytes images[FUZZ_GRAMMARS];
    uint32_t i = fuzz_byte(&choices) % FUZZ_GRAMMARS;
    images[i] = images[i].data != NULL ? images[i] : fuzz_fixture("grammar", i);
    uint32_t *words = fuzz_copy(images[i]);
    words[words[5] / 4] = vocab->checksum;
    const uint8_t *image = fuzz_sealed((tkm_bytes){(const uint8_t *)words, images[i].size});
    tkm_grammar grammar;
    if (tkm_grammar_open(&grammar, vocab, image, images[i].size) == TKM_OK) {
        fuzz_walk(vocab, &grammar, choices, false);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tkm_bytes image = {data, size};
    tkm_bytes choices = fuzz_bytes(&image, 16);
    tkm_bytes text = fuzz_bytes(&image, TEXT_SIZE);
    tkm_vocab vocab;
    if (tkm_vocab_open(&vocab, fuzz_sealed(image), image.size) == TKM_OK) {
        tkm_token *ids = NULL;
        size_t count = 0;
        fuzz_encode(&vocab, (fuzz_encoding){choices.data[0] % 8u, 24, 7, 3, choices.data[0] >= 128},
                    text, &ids, &count);
        fuzz_decode(&vocab, TKM_DECODE_SPECIAL, ids, count, 5);
        fuzz_decode(&vocab, 0, ids, count, 5);
        use_sampler(&vocab, ids, count);
        if (vocab.size <= MOST_TOKENS_TRIED) {
            use_grammar(&vocab, choices);
        }
    }
    fuzz_release();
    return 0;
}
