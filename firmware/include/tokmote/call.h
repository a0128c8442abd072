/* Reads the tool calls in a finished turn's text into C structs.
 *
 * One reader serves every tool and every format. It follows constant descriptors that the host
 * makes from a tool list, together with the structs in tokmote/tools.h. */
#ifndef TOKMOTE_CALL_H
#define TOKMOTE_CALL_H

#include "tokmote/vocab.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tkm_tools {
    uint16_t call_size; /* sizeof(tokmote_call) in the tools.h of these descriptors */
    uint16_t max_calls; /* the most that the grammar allows in one turn */

    /* private */
    const uint8_t *descriptors;
} tkm_tools;

/* Checks the descriptors, which stay yours and must outlive `tools`. Returns TKM_ERR_IMAGE if they
 * are malformed, and TKM_ERR_UNSUPPORTED if they need a part that TOKMOTE_CALL_PARTS leaves out. */
tkm_status tkm_tools_open(tkm_tools *tools, const void *descriptors, size_t size);

/* Reads all the calls of a turn into `calls`, an array of `capacity` tokmote_call, and sets *count.
 * A turn with no call gives TKM_OK and a count of 0.
 *
 * `text` is what the model wrote, with its markers spelled out but without its reasoning or its
 * end token. Content before the calls is skipped.
 *
 * Any bytes are safe to pass, but the schema is not checked again: a value is within its schema,
 * and a required member is present, only if the grammar has accepted the text.
 *
 * Returns TKM_ERR_CALL if the text is not a call to these tools, and TKM_ERR_SPACE if there are
 * more calls than `capacity`, or a value outgrows its member. Then *count is 0, and `calls` holds
 * nothing of use. */
tkm_status tkm_tools_read_calls(const tkm_tools *tools, tkm_bytes text, void *calls,
                                size_t capacity, size_t *count);

#ifdef __cplusplus
}
#endif
#endif
