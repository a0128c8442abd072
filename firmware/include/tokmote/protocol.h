/* The constants of the wire protocol, which docs/protocol.md specifies. */
#ifndef TOKMOTE_PROTOCOL_H
#define TOKMOTE_PROTOCOL_H

#include "tokmote/assistant.h"

#define TKM_PROTOCOL_VERSION    1u
#define TKM_REQUEST_HEADER_SIZE 12u
#define TKM_REPLY_HEADER_SIZE   16u
#define TKM_MIN_FRAME_SIZE      256u

/* Request flags, for operations that span frames. */
#define TKM_FRAME_FIRST 0x1u
#define TKM_FRAME_LAST  0x2u

/* The option of TKM_OP_SET_GRAMMAR: the payload is the checksum of a grammar in flash. */
#define TKM_GRAMMAR_FLASHED 0x1u

/* Options of TKM_OP_SAMPLE. */
#define TKM_SAMPLE_SPARSE     0x1u
#define TKM_SAMPLE_STATS      0x2u
#define TKM_SAMPLE_CANDIDATES 0x4u
#define TKM_SAMPLE_CONFIDENCE 0x8u

/* The option of TKM_OP_TURN: the reply also has the confidence. */
#define TKM_TURN_CONFIDENCE 0x1u

/* With the options of tkm_assistant_init(), one of TKM_OP_SET_ASSISTANT: as TKM_GRAMMAR_FLASHED. */
#define TKM_ASSISTANT_FLASHED 0x80u

/* The option of TKM_OP_ASK: the text is a tool's result. */
#define TKM_ASK_RESULT 0x1u

#define TKM_LOOP_OPTIONS_                                                                          \
    (TKM_ASSISTANT_NO_REWIND | TKM_ASSISTANT_NO_FORCING | TKM_ASSISTANT_WHOLE_ROWS)
#define TKM_ASSISTANT_OPTIONS_ (TKM_LOOP_OPTIONS_ | TKM_ASSISTANT_FLASHED)
#define TKM_SAMPLE_OPTIONS_                                                                        \
    (TKM_SAMPLE_SPARSE | TKM_SAMPLE_STATS | TKM_SAMPLE_CANDIDATES | TKM_SAMPLE_CONFIDENCE)
#define TKM_TOKENIZE_OPTIONS_ (TKM_ENCODE_ADD_SPECIAL | TKM_ENCODE_PARSE_SPECIAL)

/* Every opcode, as X(name, value, the server's handler, the option bits that it takes). */
/* clang-format off */
#define TKM_OPCODES_(X)                                                                            \
    X(TKM_OP_HELLO,          1,  tkm_op_hello,       0)                                            \
    X(TKM_OP_TOKENIZE,       2,  tkm_op_tokenize,    TKM_TOKENIZE_OPTIONS_)                        \
    X(TKM_OP_SET_SAMPLER,    3,  tkm_op_set_sampler, 0)                                            \
    X(TKM_OP_SAMPLE,         4,  tkm_op_sample,      TKM_SAMPLE_OPTIONS_)                          \
    X(TKM_OP_SAMPLER_ACCEPT, 5,  tkm_op_accept,      0)                                            \
    X(TKM_OP_DETOKENIZE,     6,  tkm_op_detokenize,  TKM_DECODE_SPECIAL)                           \
    X(TKM_OP_SET_GRAMMAR,    7,  tkm_op_set_grammar, TKM_GRAMMAR_FLASHED)                          \
    X(TKM_OP_PRIME,          8,  tkm_op_prime,       0)                                            \
    X(TKM_OP_ALLOWED,        9,  tkm_op_allowed,     0)                                            \
    X(TKM_OP_BOOSTED,        10, tkm_op_boosted,     0)                                            \
    X(TKM_OP_CANDIDATES,     11, tkm_op_candidates,  0)                                            \
    X(TKM_OP_METER,          12, tkm_op_meter,       0)                                            \
    X(TKM_OP_TURN,           13, tkm_op_turn,        TKM_TURN_CONFIDENCE)                          \
    X(TKM_OP_FORCED,         14, tkm_op_forced,      0)                                            \
    X(TKM_OP_SET_ASSISTANT,  17, tkm_op_assistant,   TKM_ASSISTANT_OPTIONS_)                       \
    X(TKM_OP_ASK,            18, tkm_op_ask,         TKM_ASK_RESULT)                               \
    X(TKM_OP_STEP,           19, tkm_op_step,        0)                                            \
    X(TKM_OP_GIVE,           20, tkm_op_give,        TKM_SAMPLE_SPARSE)                            \
    X(TKM_OP_OUTCOME,        21, tkm_op_outcome,     0)
/* clang-format on */

/* The members of tkm_turn_options that TKM_OP_SET_SAMPLER sets, in the form of
 * TKM_SAMPLER_OPTIONS_. The Python host reads this text too. */
/* clang-format off */
#define TKM_TURN_OPTIONS_(X)                                                                       \
    X(TKM_SET_MAX_TOKENS,     23, max_tokens,     COUNT, 0, ANY)                                   \
    X(TKM_SET_PENALIZE_CALLS, 24, penalize_calls, FLAG,  0, ANY)
/* clang-format on */

#define TKM_KEY_ENUMERATOR_(name, value, ...) name = (value),

typedef enum tkm_opcode {
    TKM_OPCODES_(TKM_KEY_ENUMERATOR_)
} tkm_opcode;

/* Keys of TKM_OP_SET_SAMPLER. */
/* clang-format off */
typedef enum tkm_setting {
    TKM_SAMPLER_OPTIONS_(TKM_KEY_ENUMERATOR_)
    TKM_TURN_OPTIONS_(TKM_KEY_ENUMERATOR_)
    TKM_SET_DRY_SEQUENCE_BREAKERS = 22 /* a size; that many bytes follow, and end the list */
} tkm_setting;
/* clang-format on */

/* This bit plus a token id is the key of that token's bias. */
#define TKM_SET_BIAS 0x80000000u

#endif
