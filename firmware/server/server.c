/* Sessions, sequence numbers and dispatch. */
#include "operations.h"

static tkm_status dispatch(tkm_server *server, uint32_t opcode, tkm_request *request) {
    if (opcode != TKM_OP_HELLO && server->vocab_status != TKM_OK) {
        return server->vocab_status;
    }
    switch (opcode) {
    case TKM_OP_HELLO:
        return tkm_op_hello(server, request);
    case TKM_OP_TOKENIZE:
        return tkm_op_tokenize(server, request);
    case TKM_OP_SET_SAMPLER:
        return tkm_op_set_sampler(server, request);
    case TKM_OP_SAMPLE:
        return tkm_op_sample(server, request);
    case TKM_OP_SAMPLER_ACCEPT:
        return tkm_op_accept(server, request);
    case TKM_OP_DETOKENIZE:
        return tkm_op_detokenize(server, request);
    case TKM_OP_SET_GRAMMAR:
        return tkm_op_set_grammar(server, request);
    case TKM_OP_PRIME:
        return tkm_op_prime(server, request);
    case TKM_OP_ALLOWED:
        return tkm_op_allowed(server, request);
    case TKM_OP_BOOSTED:
        return tkm_op_boosted(server, request);
    case TKM_OP_CANDIDATES:
        return tkm_op_candidates(server, request);
    case TKM_OP_METER:
        return tkm_op_meter(server, request);
    case TKM_OP_TURN:
        return tkm_op_turn(server, request);
    default:
        return TKM_ERR_UNSUPPORTED;
    }
}

/* The options that each opcode takes. Refusing the rest keeps them free for later use. */
static uint32_t known_options(uint32_t opcode) {
    switch (opcode) {
    case TKM_OP_TOKENIZE:
        return TKM_ENCODE_ADD_SPECIAL | TKM_ENCODE_PARSE_SPECIAL;
    case TKM_OP_DETOKENIZE:
        return TKM_DECODE_SPECIAL;
    case TKM_OP_SAMPLE:
        return TKM_SAMPLE_SPARSE | TKM_SAMPLE_STATS | TKM_SAMPLE_CANDIDATES;
    case TKM_OP_SET_GRAMMAR:
        return TKM_GRAMMAR_FLASHED;
    default:
        return 0;
    }
}

static tkm_status perform(tkm_server *server, const tkm_request_header *header,
                          tkm_request *request) {
    server->job = TKM_JOB_NONE;
    if ((header->flags & ~(TKM_FRAME_FIRST | TKM_FRAME_LAST)) ||
        (header->options & ~known_options(header->opcode))) {
        return TKM_ERR_UNSUPPORTED;
    }
    bool metered = server->config.meter_start != NULL && header->opcode != TKM_OP_METER;
    if (metered) {
        server->config.meter_start();
    }
    tkm_status status = dispatch(server, header->opcode, request);
    if (metered) {
        server->instructions += server->config.meter_stop();
    }
    return status;
}

static uint32_t state_digest(const tkm_server *server) {
    if (server->session == 0 || server->vocab_status != TKM_OK) {
        return 0;
    }
    return tkm_turn_digest(&server->turn);
}

static void serve(tkm_server *server, const tkm_request_header *header, size_t payload_size) {
    tkm_reply_header reply;
    size_t room = server->config.limits.frame_size - sizeof reply - TKM_FRAME_CRC_SIZE;
    tkm_request request = {
        .first = (header->flags & TKM_FRAME_FIRST) != 0,
        .last = (header->flags & TKM_FRAME_LAST) != 0,
        .options = header->options,
        .job = (tkm_job)server->job,
        .in = {server->reader.buffer + sizeof *header, payload_size, false},
        .out = {server->writer.buffer + sizeof reply, room},
    };
    tkm_status status =
        server->session == 0 ? TKM_ERR_NO_SESSION : perform(server, header, &request);
    reply = (tkm_reply_header){
        .opcode = header->opcode,
        .status = (uint8_t)status,
        .sequence = header->sequence,
        .session = header->session,
        .digest = state_digest(server),
    };
    memcpy(server->writer.buffer, &reply, sizeof reply);
    size_t used = status >= TKM_ERR_ARGUMENT ? 0 : room - request.out.left;
    tkm_slip_seal(&server->writer, sizeof reply + used);
}

/* A greeting that would be refused must not open a session, whose state it would not set up. */
static bool opens_session(const tkm_request_header *header) {
    return header->opcode == TKM_OP_HELLO && header->session != 0 && header->options == 0 &&
           header->flags == (TKM_FRAME_FIRST | TKM_FRAME_LAST);
}

/* Anything but the next request or a repeat of the last one is a straggler, and gets no reply. */
static void handle(tkm_server *server, const tkm_request_header *header, size_t payload_size) {
    bool in_session = server->session != 0 && header->session == server->session;
    if (in_session && header->sequence == server->sequence) {
        tkm_slip_rewind(&server->writer);
    } else if (in_session ? header->sequence == server->sequence + 1 : opens_session(header)) {
        server->session = header->session;
        server->sequence = header->sequence;
        serve(server, header, payload_size);
    } else if (server->session == 0) {
        serve(server, header, payload_size);
    }
}

size_t tkm_server_receive(tkm_server *server, const uint8_t *bytes, size_t count) {
    size_t size = 0;
    size_t taken = tkm_slip_read(&server->reader, bytes, count, &size);
    tkm_request_header header;
    if (size >= sizeof header) {
        memcpy(&header, server->reader.buffer, sizeof header);
        handle(server, &header, size - sizeof header);
    }
    return taken;
}

size_t tkm_server_transmit(tkm_server *server, uint8_t *out, size_t capacity) {
    return tkm_slip_write(&server->writer, out, capacity);
}
