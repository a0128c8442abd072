/* Frames on a byte stream: a message and its CRC-32, SLIP-escaped between two delimiters.
 * After any noise, the next delimiter resynchronizes the reader. */
#ifndef TKM_SLIP_H
#define TKM_SLIP_H

#include "../core/base/base.h"
#include "tokmote/protocol.h"
#include "tokmote/server.h"

#define TKM_SLIP_DELIMITER 0xC0u
#define TKM_FRAME_CRC_SIZE 4u

/* A message starts with one of these. Copy it to or from the buffer with memcpy(). */
typedef struct {
    uint8_t opcode, flags;
    uint16_t options;
    uint32_t sequence, session;
} tkm_request_header;

typedef struct {
    uint8_t opcode, status;
    uint16_t reserved;
    uint32_t sequence, session, digest;
} tkm_reply_header;

TKM_STATIC_ASSERT(sizeof(tkm_request_header) == TKM_REQUEST_HEADER_SIZE, request_header_size);
TKM_STATIC_ASSERT(sizeof(tkm_reply_header) == TKM_REPLY_HEADER_SIZE, reply_header_size);

/* Zero one of these, and set its `buffer` and a reader's `capacity`. */
typedef tkm_slip_reader_ tkm_slip_reader;
typedef tkm_slip_writer_ tkm_slip_writer;

/* Reads up to the end of the first intact frame, and returns how many bytes it took. Sets
 * *message_size to the size of the message now in the buffer, or to 0. */
size_t tkm_slip_read(tkm_slip_reader *reader, const uint8_t *bytes, size_t count,
                     size_t *message_size);

/* Appends the CRC to the message in the buffer, and queues that frame in place of any other. */
void tkm_slip_queue(tkm_slip_writer *writer, size_t message_size);

/* Queues the last frame again, unless it is still being sent. */
void tkm_slip_rewind(tkm_slip_writer *writer);

/* Writes the next bytes to send, and returns how many: 0 when done. */
size_t tkm_slip_write(tkm_slip_writer *writer, uint8_t *out, size_t capacity);

#endif
