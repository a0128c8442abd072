/* The opcode server: bytes in, bytes out. Every board and the host reference run this code. */
#ifndef TKM_SERVER_H
#define TKM_SERVER_H

#include "slip.h"
#include "tokmote/protocol.h"
#include "tokmote/tokenizer.h"
#include "tokmote/turn.h"

/* In the order of the greeting. Sizes are in bytes, and multiples of 4. */
typedef struct {
    uint32_t frame_size;   /* the largest message with its CRC, before escaping */
    uint32_t scratch_size; /* shared by the encoder, a row and an upload */
    uint32_t grammar_size;
    uint32_t sampler_size;
    uint32_t top_k;
    uint32_t few_ids;
    uint32_t nesting;
    uint32_t alternatives;
    uint32_t lookback;
} tkm_limits;

typedef struct {
    tkm_limits limits;
    uint32_t build_id;
    const char *board;

    /* A vocabulary image, and straight after it any grammar images. */
    const void *images;
    size_t images_size;

    /* All NULL, or a counter of the instructions executed between the first two calls, and the
     * stack's high-water mark in bytes. */
    void (*meter_start)(void);
    uint32_t (*meter_stop)(void);
    uint32_t (*stack_used)(void);
} tkm_server_config;

/* What the scratch space holds. */
typedef enum {
    TKM_JOB_NONE,
    TKM_JOB_TEXT,
    TKM_JOB_ROW,
    TKM_JOB_CHOICE,
    TKM_JOB_SAMPLER_UPLOAD,
    TKM_JOB_GRAMMAR_UPLOAD
} tkm_job;

typedef struct tkm_server {
    tkm_server_config config;
    tkm_slip_reader reader;
    tkm_slip_writer writer;
    uint8_t *scratch, *grammar_image, *sampler_work, *matcher_work;
    uint32_t session, sequence;
    uint64_t instructions;

    tkm_vocab vocab;
    tkm_status vocab_status;
    tkm_decoder decoder;
    tkm_sampler sampler;
    tkm_grammar grammar;
    tkm_matcher matcher;
    bool has_grammar;
    tkm_turn_options turn_options;
    tkm_turn turn;

    tkm_job job;
    union {
        tkm_encoder encoder;
        tkm_row row;
        tkm_choice choice;
        size_t uploaded;
    } work;
} tkm_server;

/* The memory that a server needs: itself, and then its buffers. */
#define TKM_SERVER_SIZE(frame_size, scratch_size, grammar_size, sampler_size, nesting,             \
                        alternatives, lookback)                                                    \
    (sizeof(tkm_server) + 2 * (size_t)(frame_size) + (scratch_size) + (grammar_size) +             \
     (sampler_size) + TKM_MATCHER_WORK_SIZE(nesting, alternatives, lookback))

size_t tkm_server_size(const tkm_limits *limits);

/* `memory` is aligned for any type. Returns NULL if it is too small or the limits contradict one
 * another. A bad vocabulary image is not a failure here: the greeting reports it. */
tkm_server *tkm_server_start(const tkm_server_config *config, void *memory, size_t size);

/* Takes bytes up to the end of the first whole request, serves it, and returns how many bytes it
 * took. A new reply takes the place of one that has not all been transmitted. */
size_t tkm_server_receive(tkm_server *server, const uint8_t *bytes, size_t count);

/* Writes the next bytes of the reply, and returns how many: 0 when done. `capacity` is at least 2.
 */
size_t tkm_server_transmit(tkm_server *server, uint8_t *out, size_t capacity);

#endif
