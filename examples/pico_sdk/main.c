/* The replay server over USB serial, on an RP2040 or an RP2350. */
#include "pico/stdlib.h"
#include "tokmote/server.h"

extern const uint32_t tkv_vocab[]; /* in vocab.c */
extern const size_t tkv_vocab_size;

int main(void) {
    static tkm_server server;
    static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
    stdio_init_all();
    tkm_server_config config = tkm_server_defaults(tkv_vocab, tkv_vocab_size);
    config.board = PICO_BOARD;
    if (tkm_server_init(&server, &config, work, sizeof work) != TKM_OK) {
        return 1;
    }
    for (;;) {
        uint8_t byte = (uint8_t)stdio_getchar();
        tkm_server_receive(&server, &byte, 1);
        uint8_t reply[64];
        for (size_t count; (count = tkm_server_transmit(&server, reply, sizeof reply)) > 0;) {
            /* No newline after it, and no carriage return before each byte that looks like one. */
            stdio_put_string((const char *)reply, (int)count, false, false);
        }
    }
}
