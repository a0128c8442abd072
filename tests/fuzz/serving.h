/* A server with the smallest frames, over the fixtures. */
#ifndef FUZZ_SERVING_H
#define FUZZ_SERVING_H

#include "../../firmware/server/slip.h"
#include "fuzz.h"

#define FUZZ_FRAME_SIZE TKM_MIN_FRAME_SIZE

/* As it is when it has just started. */
tkm_server *fuzz_server(void);

/* Gives it `bytes`, and returns the header of the last reply; all zeros if there is none. Every
 * reply must be an intact frame. */
tkm_reply_header fuzz_exchange(tkm_server *server, tkm_bytes bytes);

#endif
