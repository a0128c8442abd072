/* One handler for each opcode. On an error status, whatever a handler wrote is discarded. */
#ifndef TKM_OPERATIONS_H
#define TKM_OPERATIONS_H

#include "payload.h"
#include "slip.h"

/* The operation that the next request may continue, and so what the scratch area holds. */
typedef enum {
    TKM_JOB_NONE,
    TKM_JOB_TEXT,
    TKM_JOB_ROW,
    TKM_JOB_CHOICE,
    TKM_JOB_SAMPLER_UPLOAD,
    TKM_JOB_GRAMMAR_UPLOAD,
    TKM_JOB_ASSISTANT_UPLOAD,
    TKM_JOB_TEXT_UPLOAD,
    TKM_JOB_ASSISTANT_ROW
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

/* Adds this frame's payload to the upload in `to`. The last frame closes the upload. */
tkm_status tkm_append_upload(tkm_server *server, const tkm_request *request, tkm_job job, void *to,
                             size_t room);

/* Finds the image in flash whose checksum has been uploaded to the scratch area. *image then runs
 * to the end of its region, and has not been checked. */
tkm_status tkm_find_flashed(const tkm_server *server, tkm_bytes *image);

/* Feeds the pairs of a sparse row, whose ids count from `first`. */
tkm_status tkm_feed_sparse(tkm_row *row, tkm_input *in, tkm_token first);

void tkm_put_odds(tkm_output *out, tkm_odds odds);

/* Writes as many of the ascending `ids` as fit, each as a varint of the ids skipped before it,
 * counting from `first`. Returns whether all did. */
bool tkm_put_ids(tkm_output *out, const tkm_token *ids, size_t count, tkm_token first);

/* Removes any grammar or assistant, and gives the sampler llama.cpp's defaults, lowered to fit the
 * limits. */
tkm_status tkm_server_reset(tkm_server *server);

#endif
