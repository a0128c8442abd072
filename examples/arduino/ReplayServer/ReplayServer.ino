// The replay server on Serial, with the vocabulary that this library was exported with.
// Close the serial monitor, and run: tokmote replay conformance --vocab vocab.tkv --on PORT
#include <tokmote.h>

static tkm_server server;
static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];

void setup() {
    Serial.begin(115200);
    tkm_server_config config = tkm_server_defaults(tokmote_vocab, sizeof tokmote_vocab);
    config.board = "arduino";
    tkm_status status = tkm_server_init(&server, &config, work, sizeof work);
    while (status != TKM_OK) {
        Serial.println(tkm_status_name(status));
        delay(1000);
    }
}

// Do not add a delay here: the core's receive buffer may be much smaller than a request.
void loop() {
    while (Serial.available() > 0) {
        uint8_t received = (uint8_t)Serial.read();
        tkm_server_receive(&server, &received, 1);
        uint8_t reply[64];
        while (size_t count = tkm_server_transmit(&server, reply, sizeof reply)) {
            Serial.write(reply, count);
        }
    }
}
