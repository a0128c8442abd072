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

#define TKM_DECLARE_HANDLER(name, value, handler, options)                                         \
    tkm_status handler(tkm_server *server, tkm_request *request);
TKM_OPCODES_(TKM_DECLARE_HANDLER)

/* From the grammar in flash that claims `checksum` to the end of the images, or NULL data. */
tkm_bytes tkm_flashed_grammar(const tkm_server_config *config, uint32_t checksum);

/* Removes the grammar, and gives the sampler llama.cpp's defaults, cut down to the limits. */
tkm_status tkm_server_reset(tkm_server *server);

#endif
