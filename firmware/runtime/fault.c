/* Reports a processor fault to the host. It trusts none of the server's state. */
#include "../server/slip.h"
#include "runtime.h"

static void send(tkm_slip_writer *writer) {
    uint8_t bytes[16];
    size_t count = 0;
    while ((count = tkm_slip_write(writer, bytes, sizeof bytes)) > 0) {
        link_write(bytes, count);
    }
}

void fault_report(uint32_t pc, uint32_t return_address, uint32_t cause) {
    struct {
        tkm_reply_header header;
        uint32_t pc, return_address, cause, build_id;
        uint8_t crc[TKM_FRAME_CRC_SIZE];
    } report = {{.status = TKM_ERR_FAULT}, pc, return_address, cause, BOARD_BUILD_ID, {0}};
    tkm_slip_writer writer = {.buffer = (uint8_t *)&report};
    tkm_slip_queue(&writer, sizeof report - sizeof report.crc);
    for (;;) {
        send(&writer);
        while (link_poll() != TKM_SLIP_DELIMITER) {
        }
        tkm_slip_rewind(&writer);
    }
}
