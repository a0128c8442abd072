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
    tkm_job job; /* of the last request; server->job is now none, unless the handler sets it */
    tkm_input in;
    tkm_output out;
} tkm_request;

#define TKM_DECLARE_HANDLER(name, value, handler, options)                                         \
    tkm_status handler(tkm_server *server, tkm_request *request);
TKM_OPCODES_(TKM_DECLARE_HANDLER)

/* Returns the bytes from the grammar whose header has `checksum` to the end of its region, or NULL
 * data. The image is not checked. */
tkm_bytes tkm_flashed_grammar(const tkm_server_config *config, uint32_t checksum);

/* Removes the grammar, and gives the sampler llama.cpp's defaults, lowered to fit the limits. */
tkm_status tkm_server_reset(tkm_server *server);

#endif
