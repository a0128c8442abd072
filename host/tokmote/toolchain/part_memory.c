/* The memory that each part needs at a board's limits. `tokmote size` links one and measures it. */
#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

#define TOKENIZER_STATE (sizeof(tkm_encoder) + sizeof(tkm_decoder))
#define SAMPLER_STATE   (sizeof(tkm_sampler) + BOARD_SAMPLER_SIZE + sizeof(tkm_row))
#define GRAMMAR_STATE                                                                              \
    (sizeof(tkm_grammar) + sizeof(tkm_matcher) +                                                   \
     TKM_MATCHER_WORK_SIZE(BOARD_NESTING, BOARD_ALTERNATIVES, BOARD_LOOKBACK))

uint8_t tokenizer_memory[sizeof(tkm_vocab) + TOKENIZER_STATE + BOARD_SCRATCH_SIZE];
uint8_t sampler_memory[SAMPLER_STATE + TKM_ROW_WORK_SIZE(BOARD_TOP_K, BOARD_FEW_IDS)];
uint8_t grammar_memory[sizeof(tkm_vocab) + GRAMMAR_STATE];

/* The encoder and the row take turns in the scratch space. */
uint8_t library_memory[sizeof(tkm_vocab) + TOKENIZER_STATE + SAMPLER_STATE + GRAMMAR_STATE +
                       sizeof(tkm_turn) + BOARD_SCRATCH_SIZE];
