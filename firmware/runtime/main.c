/* Joins the server to the link. The BOARD_ macros come from the board's description file. */
#include "runtime.h"
#include "tokmote/server.h"

#define WORK_SIZE                                                                                  \
    TKM_SERVER_WORK_SIZE(BOARD_FRAME_SIZE, BOARD_SCRATCH_SIZE, BOARD_GRAMMAR_SIZE,                 \
                         BOARD_SAMPLER_SIZE, BOARD_TOP_K, BOARD_FEW_IDS, BOARD_NESTING,            \
                         BOARD_ALTERNATIVES, BOARD_LOOKBACK)

static tkm_server server;
static uint32_t work[WORK_SIZE / sizeof(uint32_t)];
static uint8_t outgoing[64];

/* Not inlined, so that the configuration leaves the stack. */
__attribute__((noinline)) static tkm_status start_server(void) {
    const tkm_server_config config = {
        .limits =
            {
                .frame_size = BOARD_FRAME_SIZE,
                .scratch_size = BOARD_SCRATCH_SIZE,
                .grammar_size = BOARD_GRAMMAR_SIZE,
                .sampler_size = BOARD_SAMPLER_SIZE,
                .top_k = BOARD_TOP_K,
                .few_ids = BOARD_FEW_IDS,
                .nesting = BOARD_NESTING,
                .alternatives = BOARD_ALTERNATIVES,
                .lookback = BOARD_LOOKBACK,
            },
        .build_id = BOARD_BUILD_ID,
        .board = BOARD_NAME,
        .vocab = {board_images_start, (uintptr_t)board_images_end - (uintptr_t)board_images_start},
        .meter_start = board_meter_start,
        .meter_stop = board_meter_stop,
        .stack_used = runtime_stack_used,
    };
    return tkm_server_init(&server, &config, work, sizeof work);
}

static void take_input(void) {
    const uint8_t *bytes = NULL;
    size_t count = link_read(&bytes);
    for (size_t taken = 0; taken < count;) {
        taken += tkm_server_receive(&server, bytes + taken, count - taken);
    }
}

int main(void) {
    link_open();
    if (start_server() != TKM_OK) {
        return 1;
    }
    /* A reply goes out in small pieces, so that input never waits for long. */
    for (;;) {
        size_t count = tkm_server_transmit(&server, outgoing, sizeof outgoing);
        link_write(outgoing, count);
        if (count == 0 || link_has_input()) {
            take_input();
        }
    }
}
