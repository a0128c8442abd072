/* Any assistant image with a right checksum, any text, and any model. One that opens must be safe
 * to run, keep the model's positions in step, and end each turn with a consistent result.
 *
 * The input starts with the options, the text's size, the text, and the token that the model
 * favours at each row. The image follows. */
#include "fuzz.h"
#include "tokmote/assistant.h"

#define CHOICE_SIZE   128u
#define MAX_WORK_SIZE 8192u

/* A damaged grammar may force text for ever, so the model gives up after this many tokens. */
#define CONTEXT_SIZE 1024u

typedef struct {
    tkm_bytes choices;
    size_t length;
    tkm_token favourite;
} fake_model;

static bool feed(void *context, const tkm_token *ids, size_t count, size_t position) {
    fake_model *model = context;
    REQUIRE(count > 0 && count <= TKM_MAX_BATCH && (position == 0 || position == model->length));
    for (size_t i = 0; i < count; i++) {
        REQUIRE(ids[i] < fuzz_vocab(0)->size);
    }
    model->length = position + count;
    model->favourite = fuzz_byte(&model->choices);
    return model->length < CONTEXT_SIZE;
}

static bool logits(void *context, void *out, const tkm_token *ids, tkm_token first, size_t count) {
    const fake_model *model = context;
    REQUIRE(count > 0 && count <= TKM_MAX_LOGITS);
    for (size_t i = 0; i < count; i++) {
        tkm_token token = ids != NULL ? ids[i] : first + (tkm_token)i;
        REQUIRE(token < fuzz_vocab(0)->size);
        ((int8_t *)out)[i] = (int8_t)(token == model->favourite ? 100 : token % 7);
    }
    return model->choices.size > 0;
}

static bool rewind_to(void *context, size_t position) {
    fake_model *model = context;
    REQUIRE(position <= model->length);
    model->length = position;
    return true;
}

static void run_turn(tkm_assistant *assistant, const tkm_model *model) {
    const tkm_assistant_result *result = &assistant->result;
    tkm_outcome outcome = tkm_assistant_run(assistant, model);
    bool has_calls = outcome == TKM_OUTCOME_CALL || outcome == TKM_OUTCOME_UNSURE;
    bool failed = outcome == TKM_OUTCOME_ERROR || outcome == TKM_OUTCOME_TRUNCATED;
    REQUIRE(outcome != TKM_OUTCOME_NONE && result->text.data[result->text.size] == '\0');
    REQUIRE(has_calls == (result->call_count > 0) && failed == (result->status != TKM_OK));
    size_t size = assistant->tools.call_size;
    void *call = fuzz_allocate(size);
    for (size_t i = 0; i <= result->call_count; i++) {
        REQUIRE(tkm_assistant_call(assistant, i, call, size) == (i < result->call_count));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tkm_assistant assistant;
    tkm_bytes image = {data, size};
    fake_model fake = {fuzz_bytes(&image, CHOICE_SIZE), 0, 0};
    uint32_t options = fuzz_byte(&fake.choices);
    tkm_bytes text = fuzz_bytes(&fake.choices, fuzz_byte(&fake.choices));
    text.data = fuzz_copy(text);
    const tkm_model model = {feed, logits, rewind_to, &fake, {TKM_LOGITS_I8, 0.5f, 0}};
    const uint8_t *sealed = fuzz_sealed(image);
    if (tkm_assistant_init(&assistant, fuzz_vocab(0), sealed, image.size, options,
                           fuzz_allocate(MAX_WORK_SIZE), MAX_WORK_SIZE) == TKM_OK) {
        for (int round = 0; round < 2; round++) {
            tkm_assistant_ask(&assistant, text.data, text.size);
            run_turn(&assistant, &model);
            if (tkm_assistant_tell(&assistant, text.data, text.size) == TKM_OK) {
                run_turn(&assistant, &model);
            }
        }
    }
    fuzz_release();
    return 0;
}
