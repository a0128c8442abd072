/* One handler for each opcode. On an error status, whatever a handler wrote is discarded. */
#ifndef TKM_OPERATIONS_H
#define TKM_OPERATIONS_H

#include "payload.h"
#include "slip.h"

/* What the scratch area holds between requests, and so which member of server->work is live. */
typedef enum {
    TKM_JOB_NONE,
    TKM_JOB_TEXT,
    TKM_JOB_ROW,
    TKM_JOB_CHOICE,
    TKM_JOB_SAMPLER_UPLOAD,
    TKM_JOB_GRAMMAR_UPLOAD
} tkm_job;

typedef struct {
    bool first, last;
    uint32_t options;
    tkm_job job; /* what the previous request left in scratch; a handler sets server->job anew */
    tkm_input in;
    tkm_output out;
} tkm_request;

tkm_status tkm_op_hello(tkm_server *server, tkm_request *request);
tkm_status tkm_op_meter(tkm_server *server, tkm_request *request);

tkm_status tkm_op_tokenize(tkm_server *server, tkm_request *request);
tkm_status tkm_op_detokenize(tkm_server *server, tkm_request *request);

tkm_status tkm_op_set_sampler(tkm_server *server, tkm_request *request);
tkm_status tkm_op_set_grammar(tkm_server *server, tkm_request *request);

tkm_status tkm_op_sample(tkm_server *server, tkm_request *request);
tkm_status tkm_op_candidates(tkm_server *server, tkm_request *request);
tkm_status tkm_op_accept(tkm_server *server, tkm_request *request);
tkm_status tkm_op_prime(tkm_server *server, tkm_request *request);
tkm_status tkm_op_turn(tkm_server *server, tkm_request *request);

tkm_status tkm_op_allowed(tkm_server *server, tkm_request *request);
tkm_status tkm_op_boosted(tkm_server *server, tkm_request *request);

/* From the grammar in flash that claims `checksum` to the end of the images, or NULL data. */
tkm_bytes tkm_flashed_grammar(const tkm_server_config *config, uint32_t checksum);

/* Removes the grammar, and gives the sampler llama.cpp's defaults, cut down to the limits. */
tkm_status tkm_server_reset(tkm_server *server);

#endif
