#include "serving.h"

static void start_counting(void) {
}

static uint32_t count_nothing(void) {
    return 0;
}

tkm_server *fuzz_server(void) {
    static tkm_server server;
    static tkm_server started;
    static void *work;
    static size_t size;
    if (work == NULL) {
        tkm_bytes images = fuzz_fixture("images", 0);
        const tkm_server_config config = {
            .limits = {FUZZ_FRAME_SIZE, 1024, 1024, 3072, 48, 64, 8, 6, 16},
            .vocab = {images.data, images.size},
            .board = "fuzz",
            .meter_start = start_counting,
            .meter_stop = count_nothing,
            .stack_used = count_nothing,
        };
        size = tkm_server_work_size(&config.limits);
        work = malloc(size);
        REQUIRE(work != NULL && tkm_server_init(&server, &config, work, size) == TKM_OK);
        started = server;
    }
    memset(work, 0, size);
    server = started;
    return &server;
}

tkm_reply_header fuzz_exchange(tkm_server *server, tkm_bytes bytes) {
    static uint8_t sent[2 * FUZZ_FRAME_SIZE + 4];
    static uint8_t message[FUZZ_FRAME_SIZE];
    tkm_reply_header header = {0};
    while (bytes.size > 0) {
        size_t taken = tkm_server_receive(server, bytes.data, bytes.size);
        REQUIRE(taken > 0 && taken <= bytes.size);
        fuzz_bytes(&bytes, taken);
        size_t count = tkm_server_transmit(server, sent, sizeof sent);
        REQUIRE(tkm_server_transmit(server, sent, sizeof sent) == 0);
        if (count > 0) {
            tkm_slip_reader reader = {.buffer = message, .capacity = sizeof message};
            size_t size = 0;
            REQUIRE(tkm_slip_read(&reader, sent, count, &size) == count && size >= sizeof header);
            memcpy(&header, message, sizeof header);
            REQUIRE(header.status < TKM_ERR_ARGUMENT || size == sizeof header);
        }
    }
    return header;
}
