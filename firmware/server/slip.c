#include "slip.h"

#include "../core/base/crc32.h"

#define DELIMITER         TKM_SLIP_DELIMITER
#define ESCAPE            0xDBu
#define ESCAPED_DELIMITER 0xDCu
#define ESCAPED_ESCAPE    0xDDu

/* The CRC of any message followed by its own CRC. */
#define CRC_RESIDUE 0x2144DF1Cu

static size_t end_frame(tkm_slip_reader *reader) {
    size_t size = reader->size;
    bool intact = !reader->damaged && !reader->escaped && size > TKM_FRAME_CRC_SIZE &&
                  tkm_crc32(reader->buffer, size) == CRC_RESIDUE;
    reader->size = 0;
    reader->escaped = reader->damaged = false;
    return intact ? size - TKM_FRAME_CRC_SIZE : 0;
}

static void store(tkm_slip_reader *reader, uint8_t byte) {
    if (reader->escaped) {
        reader->escaped = false;
        reader->damaged |= byte != ESCAPED_DELIMITER && byte != ESCAPED_ESCAPE;
        byte = byte == ESCAPED_DELIMITER ? DELIMITER : ESCAPE;
    } else if (byte == ESCAPE) {
        reader->escaped = true;
        return;
    }
    if (reader->size < reader->capacity) {
        reader->buffer[reader->size++] = byte;
    } else {
        reader->damaged = true;
    }
}

size_t tkm_slip_read(tkm_slip_reader *reader, const uint8_t *bytes, size_t count,
                     size_t *message_size) {
    for (size_t i = 0; i < count; i++) {
        if (bytes[i] != DELIMITER) {
            store(reader, bytes[i]);
            continue;
        }
        *message_size = end_frame(reader);
        if (*message_size > 0) {
            return i + 1;
        }
    }
    *message_size = 0;
    return count;
}

void tkm_slip_queue(tkm_slip_writer *writer, size_t message_size) {
    uint32_t crc = tkm_crc32(writer->buffer, message_size);
    memcpy(writer->buffer + message_size, &crc, sizeof crc);
    *writer = (tkm_slip_writer){.buffer = writer->buffer, .size = message_size + sizeof crc};
}

/* `sent` counts the buffer's bytes and the two delimiters, but no escapes. */
static bool is_sent(const tkm_slip_writer *writer) {
    return writer->size == 0 || writer->sent == writer->size + 2;
}

void tkm_slip_rewind(tkm_slip_writer *writer) {
    if (is_sent(writer)) {
        writer->sent = 0;
    }
}

static uint8_t next_byte(tkm_slip_writer *writer) {
    uint8_t byte = DELIMITER;
    if (writer->sent > 0 && writer->sent <= writer->size) {
        byte = writer->buffer[writer->sent - 1];
        if (byte == DELIMITER || byte == ESCAPE) {
            writer->escaped = !writer->escaped;
            if (writer->escaped) {
                return ESCAPE;
            }
            byte = byte == DELIMITER ? ESCAPED_DELIMITER : ESCAPED_ESCAPE;
        }
    }
    writer->sent++;
    return byte;
}

size_t tkm_slip_write(tkm_slip_writer *writer, uint8_t *out, size_t capacity) {
    size_t count = 0;
    while (count < capacity && !is_sent(writer)) {
        out[count++] = next_byte(writer);
    }
    return count;
}
