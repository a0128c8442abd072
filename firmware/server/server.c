/* Sessions, sequence numbers and dispatch. */
#include "operations.h"

/* With no reference to their handlers, the linker drops the whole assistant. */
#if defined(TOKMOTE_SERVER_ASSISTANT) && !TOKMOTE_SERVER_ASSISTANT
#define tkm_op_assistant(server, request) TKM_ERR_UNSUPPORTED
#define tkm_op_ask                        tkm_op_assistant
#define tkm_op_step                       tkm_op_assistant
#define tkm_op_give                       tkm_op_assistant
#define tkm_op_outcome                    tkm_op_assistant
#endif

/* An assistant and the single parts share their memory, so each has its own opcodes. */
static bool suits_mode(const tkm_server *server, uint32_t opcode) {
    bool needs_assistant = opcode >= TKM_OP_ASK && opcode <= TKM_OP_OUTCOME;
    return needs_assistant == server->has_assistant || opcode == TKM_OP_HELLO ||
           opcode == TKM_OP_METER || opcode == TKM_OP_SET_ASSISTANT;
}

#define CALL_HANDLER(name, value, handler, options)                                                \
    case name:                                                                                     \
        return handler(server, request);

/* A switch and no table of pointers, so that the stack analysis can follow every call. */
static tkm_status dispatch(tkm_server *server, uint32_t opcode, tkm_request *request) {
    if (opcode != TKM_OP_HELLO && server->vocab_status != TKM_OK) {
        return server->vocab_status;
    }
    if (!suits_mode(server, opcode)) {
        return TKM_ERR_MODE;
    }
    switch (opcode) {
        TKM_OPCODES_(CALL_HANDLER)
    default:
        return TKM_ERR_UNSUPPORTED;
    }
}

#define OPTIONS_OF(name, value, handler, options) [name] = (options),

/* The option bits that an opcode takes. Refusing the rest keeps them free for later use. */
static uint32_t known_options(uint32_t opcode) {
    static const uint16_t OPTIONS[] = {TKM_OPCODES_(OPTIONS_OF)};
    return opcode < sizeof OPTIONS / sizeof *OPTIONS ? OPTIONS[opcode] : 0;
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
    return tkm_turn_digest(server->has_assistant ? &server->as.assistant.turn
                                                 : &server->as.parts.turn);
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
    tkm_slip_queue(&server->writer, sizeof reply + used);
}

/* Only a HELLO that will succeed opens a session, because its handler sets up the state. */
static bool opens_session(const tkm_request_header *header) {
    return header->opcode == TKM_OP_HELLO && header->session != 0 && header->options == 0 &&
           header->flags == (TKM_FRAME_FIRST | TKM_FRAME_LAST);
}

/* A header of zeros asks for the last reply, so that a host can see whose session this is. */
static bool is_session_query(const tkm_request_header *header) {
    return header->session == 0 && header->opcode == 0;
}

/* On a two-wire bus a server may hear its own reply, which reads as a repeat of the request. To
 * answer that would be to send it for ever. A refusal for want of a session may be an older one. */
static bool is_own_reply(const tkm_server *server, const tkm_request_header *header, size_t size) {
    return header->flags == TKM_ERR_NO_SESSION ||
           (size + TKM_FRAME_CRC_SIZE == server->writer.size &&
            memcmp(server->reader.buffer, server->writer.buffer, size) == 0);
}

/* Serves the next request of the session, and answers a repeat of the last one with the same reply.
 * Any other request is stale, and gets none. Before the first session, all are refused. */
static void handle(tkm_server *server, const tkm_request_header *header, size_t payload_size) {
    bool in_session = server->session != 0 && header->session == server->session;
    if (in_session ? header->sequence == server->sequence : is_session_query(header)) {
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
        if (!is_own_reply(server, &header, size)) {
            handle(server, &header, size - sizeof header);
        }
    }
    return taken;
}

size_t tkm_server_transmit(tkm_server *server, uint8_t *out, size_t capacity) {
    return tkm_slip_write(&server->writer, out, capacity);
}
