/* Any sequence of intact requests. An error changes nothing, and nor does a repeat.
 *
 * The input is records: an opcode, flags, options and a size, in a byte each, and the payload. */
#include "serving.h"

static tkm_reply_header ask(tkm_server *server, tkm_request_header header, tkm_bytes payload) {
    static uint8_t message[2 * FUZZ_FRAME_SIZE];
    static uint8_t framed[4 * FUZZ_FRAME_SIZE];
    memcpy(message, &header, sizeof header);
    memcpy(message + sizeof header, payload.data, payload.size);
    tkm_slip_writer writer = {.buffer = message};
    tkm_slip_queue(&writer, sizeof header + payload.size);
    return fuzz_exchange(server,
                         (tkm_bytes){framed, tkm_slip_write(&writer, framed, sizeof framed)});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const size_t room = FUZZ_FRAME_SIZE - sizeof(tkm_request_header) - TKM_FRAME_CRC_SIZE;
    tkm_bytes input = {data, size};
    tkm_server *server = fuzz_server();
    tkm_request_header header = {TKM_OP_HELLO, TKM_FRAME_FIRST | TKM_FRAME_LAST, 0, 1, 7};
    uint32_t digest = ask(server, header, (tkm_bytes){data, 0}).digest;
    while (input.size > 0) {
        header.opcode = fuzz_byte(&input);
        header.flags = fuzz_byte(&input);
        /* With those flags a frame reads as an echoed reply, which a server ignores. */
        header.flags ^= header.flags == TKM_ERR_NO_SESSION;
        header.options = fuzz_byte(&input);
        header.sequence++;
        tkm_bytes payload = fuzz_bytes(&input, fuzz_byte(&input) % (room + 1));
        tkm_reply_header reply = ask(server, header, payload);
        REQUIRE(reply.sequence == header.sequence && reply.opcode == header.opcode);
        bool resets = header.opcode == TKM_OP_SET_ASSISTANT;
        REQUIRE(reply.status < TKM_NEED_DEEPER || reply.digest == digest || resets);
        digest = reply.digest;
        tkm_reply_header again = ask(server, header, payload);
        REQUIRE(again.status == reply.status && again.digest == digest);
    }
    return 0;
}
