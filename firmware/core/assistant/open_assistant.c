/* Opens an assistant image, and sets up the sampler and the grammar that it describes. */
#include "../base/maths.h"
#include "../sampler/options.h"
#include "assistant_image.h"

#define FORMAT_VERSION 1u

static const uint32_t TAGS[TKM_SECTION_COUNT] = {
    TKM_TAG('H', 'E', 'A', 'D'), TKM_TAG('F', 'I', 'X', 'D'), TKM_TAG('S', 'P', 'L', 'C'),
    TKM_TAG('P', 'I', 'E', 'C'), TKM_TAG('G', 'R', 'M', '1'), TKM_TAG('G', 'R', 'M', '2'),
    TKM_TAG('O', 'P', 'T', 'S'), TKM_TAG('B', 'I', 'A', 'S'), TKM_TAG('B', 'R', 'K', 'S'),
    TKM_TAG('T', 'O', 'O', 'L'),
};

static const tkm_image_kind KIND = {TKM_ASSISTANT_MAGIC, FORMAT_VERSION, TAGS, TKM_SECTION_COUNT};

tkm_section tkm_assistant_find(const tkm_assistant *assistant, tkm_assistant_section section) {
    return tkm_image_section(assistant->image, TAGS[section]);
}

tkm_status tkm_assistant_start_sampler(tkm_assistant *assistant) {
    const tkm_vocab *vocab = assistant->turn.vocab;
    tkm_sampler_config config = tkm_sampler_defaults(NULL); /* the image has the model's own */
    config.vocab = vocab;
    tkm_section options = tkm_assistant_find(assistant, TKM_SECTION_OPTIONS);
    for (uint32_t i = 0; i + 1 < options.size / 4; i += 2) {
        if (!tkm_options_store(&config, options.words[i], options.words[i + 1])) {
            return TKM_ERR_VERSION;
        }
    }
    config.seed = assistant->seed;
    tkm_section biases = tkm_assistant_find(assistant, TKM_SECTION_BIASES);
    config.biases = memcpy(tkm_area(assistant, TKM_AREA_SCRATCH), biases.words, biases.size);
    config.bias_count = biases.size / sizeof *config.biases;
    tkm_section breakers = tkm_assistant_find(assistant, TKM_SECTION_BREAKERS);
    config.dry_breakers = (tkm_bytes){(const uint8_t *)breakers.words, breakers.size};
    return tkm_sampler_init(&assistant->sampler, &config, vocab->size,
                            tkm_area(assistant, TKM_AREA_SAMPLER),
                            tkm_area_size(assistant, TKM_AREA_SAMPLER));
}

/* Only one grammar is open at a time, to save RAM. */
static tkm_status open_grammar(tkm_assistant *assistant) {
    tkm_section image = tkm_assistant_find(assistant, TKM_SECTION_LATER_GRAMMAR);
    if (!assistant->follows_result || image.size == 0) {
        image = tkm_assistant_find(assistant, TKM_SECTION_GRAMMAR);
    }
    if (assistant->grammar_image == image.words) {
        return TKM_OK;
    }
    assistant->grammar_image = image.words;
    return tkm_grammar_open(&assistant->grammar, assistant->turn.vocab, image.words, image.size);
}

tkm_status tkm_assistant_start_grammar(tkm_assistant *assistant) {
    const tkm_assistant_head *head = assistant->head;
    tkm_status status = open_grammar(assistant);
    if (status == TKM_OK) {
        status = tkm_matcher_init(&assistant->matcher, &assistant->grammar, head->nesting,
                                  head->alternatives, tkm_area(assistant, TKM_AREA_MATCHER),
                                  tkm_area_size(assistant, TKM_AREA_MATCHER));
    }
    const tkm_turn_options options = {head->max_tokens, head->penalize_calls != 0};
    tkm_turn_init(&assistant->turn, assistant->turn.vocab, &assistant->sampler, &assistant->matcher,
                  &options);
    return status;
}

static tkm_status check_splices(const tkm_section *sections) {
    const tkm_splice *splice = (const tkm_splice *)sections[TKM_SECTION_SPLICES].words;
    size_t count = sections[TKM_SECTION_SPLICES].size / sizeof *splice;
    for (size_t i = 0; i < count; i++, splice++) {
        if (splice->flags & ~(uint32_t)TOKMOTE_PROMPT_PARTS) {
            return TKM_ERR_UNSUPPORTED;
        }
        if (splice->before_blank > splice->before ||
            (uint64_t)splice->offset + splice->before + splice->after >
                sections[TKM_SECTION_PIECES].size) {
            return TKM_ERR_IMAGE;
        }
    }
    return count > 0 ? TKM_OK : TKM_ERR_IMAGE;
}

/* Every area must hold a word or more, so the text has room for its NUL. */
static bool has_valid_areas(const tkm_assistant *assistant, const tkm_section *sections) {
    const uint32_t *ends = assistant->head->area_ends;
    bool valid = ends[TKM_AREA_BATCH] == TKM_MAX_BATCH;
    for (size_t area = 1; area < TKM_AREA_COUNT; area++) {
        valid &= ends[area] > ends[area - 1];
    }
    size_t scratch_size = tkm_area_size(assistant, TKM_AREA_SCRATCH);
    return valid && assistant->head->row_size <= scratch_size &&
           sections[TKM_SECTION_BIASES].size <= scratch_size;
}

static bool are_tokens(const tkm_vocab *vocab, const tkm_section *ids) {
    bool valid = true;
    for (size_t i = 0; i < ids->size / sizeof(tkm_token); i++) {
        valid &= ids->words[i] < vocab->size;
    }
    return valid;
}

tkm_status tkm_assistant_init(tkm_assistant *assistant, const tkm_vocab *vocab, const void *image,
                              size_t image_size, uint32_t options, void *work, size_t work_size) {
    if (TOKMOTE_GREEDY_ONLY || (options & ~(TKM_ASSISTANT_NO_REWIND | TKM_ASSISTANT_NO_FORCING |
                                            TKM_ASSISTANT_WHOLE_ROWS))) {
        return TKM_ERR_UNSUPPORTED;
    }
    tkm_section sections[TKM_SECTION_COUNT];
    uint32_t checksum = 0;
    tkm_status status = tkm_image_open(sections, &checksum, &KIND, image, image_size);
    if (status != TKM_OK) {
        return status;
    }
    const tkm_assistant_head *head = (const tkm_assistant_head *)sections[TKM_SECTION_HEAD].words;
    if (sections[TKM_SECTION_HEAD].size < sizeof *head) {
        return TKM_ERR_IMAGE;
    }
    if (head->vocab_checksum != vocab->checksum) {
        return TKM_ERR_WRONG_VOCAB;
    }
    if (!tkm_is_aligned(work)) {
        return TKM_ERR_ARGUMENT;
    }
    if (work == NULL || head->area_ends[TKM_AREA_SCRATCH] > work_size / sizeof(uint32_t)) {
        return TKM_ERR_SPACE;
    }
    memset(assistant, 0, sizeof *assistant);
    assistant->image = image;
    assistant->head = head;
    assistant->work = work;
    if (!has_valid_areas(assistant, sections) ||
        !are_tokens(vocab, &sections[TKM_SECTION_FIXED_IDS])) {
        return TKM_ERR_IMAGE;
    }
    const tkm_section *descriptors = &sections[TKM_SECTION_TOOLS];
    const tkm_tools *tools = &assistant->tools;
    status = tkm_tools_open(&assistant->tools, descriptors->words, descriptors->size);
    if (status != TKM_OK) {
        return status;
    }
    if ((size_t)tools->call_size * tools->max_calls > tkm_area_size(assistant, TKM_AREA_SCRATCH)) {
        return TKM_ERR_IMAGE;
    }
    assistant->turn.vocab = vocab;
    assistant->options = (uint8_t)options;
    assistant->min_confidence = tkm_float_from_bits(head->min_confidence);
    assistant->seed = head->seed;
    assistant->result.text.data = (const uint8_t *)"";

    /* Starting each kind of turn checks the options and both grammars. */
    assistant->follows_result = true;
    status = tkm_assistant_start_grammar(assistant);
    assistant->follows_result = false;
    if (status == TKM_OK) {
        status = tkm_assistant_start_grammar(assistant);
    }
    if (status == TKM_OK) {
        status = check_splices(sections);
    }
    return status == TKM_OK ? tkm_assistant_start_sampler(assistant) : status;
}
