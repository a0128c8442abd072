// The replay server on Serial.
#include <Arduino.h>
#include <tokmote/server.h>

extern "C" const uint32_t tkv_vocab[]; // in vocab.c
extern "C" const size_t tkv_vocab_size;

static tkm_server server;
static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
static tkm_status status;

void setup() {
    Serial.begin(115200);
    tkm_server_config config = tkm_server_defaults(tkv_vocab, tkv_vocab_size);
    config.board = "platformio";
    status = tkm_server_init(&server, &config, work, sizeof work);
}

// Do not add a delay here: the core's receive buffer may be much smaller than a request.
void loop() {
    while (status == TKM_OK && Serial.available() > 0) {
        uint8_t received = (uint8_t)Serial.read();
        tkm_server_receive(&server, &received, 1);
        uint8_t reply[64];
        while (size_t count = tkm_server_transmit(&server, reply, sizeof reply)) {
            Serial.write(reply, count);
        }
    }
}
