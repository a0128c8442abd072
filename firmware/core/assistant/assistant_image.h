/* The layout of an assistant image, which docs/formats.md describes, and of its work area. */
#ifndef TKM_ASSISTANT_IMAGE_H
#define TKM_ASSISTANT_IMAGE_H

#include "../base/image.h"
#include "tokmote/assistant.h"

#define TKM_ASSISTANT_MAGIC TKM_TAG('T', 'K', 'M', 'A')

typedef enum {
    TKM_SECTION_HEAD,
    TKM_SECTION_FIXED_IDS,
    TKM_SECTION_SPLICES,
    TKM_SECTION_PIECES,
    TKM_SECTION_GRAMMAR,
    TKM_SECTION_LATER_GRAMMAR, /* for the turns that follow a result, if it differs */
    TKM_SECTION_OPTIONS,
    TKM_SECTION_BIASES,
    TKM_SECTION_BREAKERS,
    TKM_SECTION_TOOLS,
    TKM_SECTION_COUNT
} tkm_assistant_section;

/* The parts of the work area. The scratch area serves the encoder, the rows and then the calls. */
typedef enum {
    TKM_AREA_BATCH,
    TKM_AREA_TEXT,
    TKM_AREA_SAMPLER,
    TKM_AREA_MATCHER,
    TKM_AREA_SCRATCH,
    TKM_AREA_COUNT
} tkm_assistant_area;

typedef struct tkm_assistant_head_ {
    uint32_t vocab_checksum;
    uint32_t min_confidence; /* the bits of a float */
    uint32_t declining_tool; /* its index, or any other number if there is none */
    uint32_t seed, max_tokens, penalize_calls, nesting, alternatives;
    uint32_t row_size;                  /* how much of the scratch area a row gets */
    uint32_t area_ends[TKM_AREA_COUNT]; /* in words from the start of the work area */
} tkm_assistant_head;

/* What a template does to the text of a message. */
#define TKM_SPLICE_TRIM_START 0x1u
#define TKM_SPLICE_TRIM_END   0x2u
#define TKM_SPLICE_JSON       0x4u

/* The TKM_SPLICE_ bits that are built. An assistant's export has only those of its template. */
#ifndef TOKMOTE_PROMPT_PARTS
#define TOKMOTE_PROMPT_PARTS 7
#endif

/* The constant text on each side of a user's sentence or a tool's result. Both lie together among
 * the pieces. A template that trims may take the end of `before` along with a blank text. */
typedef struct tkm_splice_ {
    uint32_t flags, offset, before, before_blank, after;
} tkm_splice;

/* A section of an image that has been opened. */
tkm_section tkm_assistant_find(const tkm_assistant *assistant, tkm_assistant_section section);

static inline uint32_t *tkm_area(const tkm_assistant *assistant, tkm_assistant_area area) {
    return assistant->work + (area > 0 ? assistant->head->area_ends[area - 1] : 0);
}

/* The size in bytes of any area but the batch, whose size is fixed. */
static inline size_t tkm_area_size(const tkm_assistant *assistant, tkm_assistant_area area) {
    const uint32_t *ends = assistant->head->area_ends;
    return (ends[area] - ends[area - 1]) * sizeof *ends;
}

/* Gives the sampler the image's options and an empty history. */
tkm_status tkm_assistant_start_sampler(tkm_assistant *assistant);

/* Starts the matcher and the turn, under the grammar that `follows_result` calls for. */
tkm_status tkm_assistant_start_grammar(tkm_assistant *assistant);

#endif
