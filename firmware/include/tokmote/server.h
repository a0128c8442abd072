/* The replay server. Put it in your own firmware, and `tokmote replay` or `tokmote.connect` can
 * check over any byte stream that your chip and compiler give the desktop's results.
 *
 * It only turns request bytes into reply bytes: it never waits, and needs no timer, interrupt or
 * heap. Call one server from one task, and not from an interrupt handler, because a request can
 * take as long as a sampling step. docs/protocol.md specifies the bytes. To save flash, compile the
 * library with TOKMOTE_SERVER_ASSISTANT defined as 0, which leaves out the opcodes for assistants.
 *
 *     static tkm_server server;
 *     static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
 *
 *     tkm_server_config config = tkm_server_defaults(tokmote_vocab, sizeof tokmote_vocab);
 *     tkm_status status = tkm_server_init(&server, &config, work, sizeof work);
 *     while (status == TKM_OK) {
 *         uint8_t byte = uart_read();
 *         tkm_server_receive(&server, &byte, 1);
 *         while (tkm_server_transmit(&server, &byte, 1) > 0) {
 *             uart_write(byte);
 *         }
 *     }
 */
#ifndef TOKMOTE_SERVER_H
#define TOKMOTE_SERVER_H

#include "tokmote/assistant.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The most that a host may ask of a server, which reports these in this order when it is greeted.
 * Sizes are in bytes, and multiples of 4. No limit may exceed 2^24. */
typedef struct tkm_limits {
    uint32_t frame_size;   /* one request or reply with its CRC, before escaping; at least 256 */
    uint32_t scratch_size; /* at least grammar_size, and TKM_ROW_WORK_SIZE(top_k, few_ids) */
    uint32_t grammar_size; /* a grammar that the host sends; one in flash may be of any size */
    uint32_t sampler_size; /* see tkm_sampler_work_size() */
    uint32_t top_k;        /* at least 1 */
    uint32_t few_ids;      /* at least 1; see TKM_ROW_WORK_SIZE() */
    uint32_t nesting;      /* for these three, see TKM_MATCHER_WORK_SIZE() */
    uint32_t alternatives;
    uint32_t lookback;
} tkm_limits;

/* The bytes of work area that a server needs. The arguments are the members of its tkm_limits. */
#define TKM_SERVER_WORK_SIZE(frame_size, scratch_size, grammar_size, sampler_size, top_k, few_ids, \
                             nesting, alternatives, lookback)                                      \
    (2 * (size_t)(frame_size) + (scratch_size) + (grammar_size) + (sampler_size) +                 \
     TKM_MATCHER_WORK_SIZE(nesting, alternatives, lookback))

#define TKM_DEFAULT_LIMITS_(use) use(512, 3456, 3456, 1536, 64, 672, 40, 16, 32)

/* The same for the limits of tkm_server_defaults(): under 11 KiB. */
#define TKM_SERVER_DEFAULT_WORK_SIZE TKM_DEFAULT_LIMITS_(TKM_SERVER_WORK_SIZE)

/* Where an image is, such as {tokmote_grammar_tools, sizeof tokmote_grammar_tools}. `size` may
 * cover a whole flash region: grammars and assistants that directly follow the first image are
 * found too. */
typedef struct tkm_server_image {
    const void *data;
    size_t size;
} tkm_server_image;

typedef struct tkm_server_config {
    tkm_limits limits;
    tkm_server_image vocab;

    /* Grammars and assistants that the host may choose by checksum, so that they need no RAM. */
    const tkm_server_image *grammars;
    size_t grammar_count;

    const char *board; /* what the host calls this device; the first 64 bytes are sent */
    uint32_t build_id; /* any number that identifies the firmware, for the host's reports */

    /* All NULL, or all set. The first two are called around each request, and the second returns
     * the instructions since the first. The third returns the most bytes of stack used so far. */
    void (*meter_start)(void);
    uint32_t (*meter_stop)(void);
    uint32_t (*stack_used)(void);
} tkm_server_config;

typedef struct {
    uint8_t *buffer;
    size_t capacity, size;
    bool escaped, damaged;
} tkm_slip_reader_;

typedef struct {
    uint8_t *buffer;
    size_t size, sent;
    bool escaped;
} tkm_slip_writer_;

/* What the opcodes for single steps work on. */
typedef struct {
    tkm_decoder decoder;
    tkm_sampler sampler;
    tkm_grammar grammar;
    tkm_matcher matcher;
    bool has_grammar;
    tkm_turn_options turn_options;
    tkm_turn turn;
    union {
        tkm_encoder encoder;
        tkm_row row;
        tkm_choice choice;
    } work;
} tkm_server_parts_;

typedef struct tkm_server {
    /* private */
    tkm_server_config config;
    tkm_slip_reader_ reader;
    tkm_slip_writer_ writer;
    void *scratch, *grammar_image, *sampler_work, *matcher_work;
    uint32_t session, sequence;
    uint64_t instructions;

    tkm_vocab vocab;
    tkm_status vocab_status;
    bool has_assistant;
    uint8_t job;
    size_t uploaded;
    union {
        tkm_server_parts_ parts;
        tkm_assistant assistant;
    } as;
} tkm_server;

/* A configuration that serves this vocabulary image, with the limits of a 16 KiB board. */
tkm_server_config tkm_server_defaults(const void *vocab_image, size_t size);

/* TKM_SERVER_WORK_SIZE() for limits that are known only at run time. */
size_t tkm_server_work_size(const tkm_limits *limits);

/* Starts a server, in the time that tkm_vocab_open() takes. `config` is copied. What it points to,
 * and `work`, must outlive `server`, which must not be moved afterwards.
 * TKM_ERR_ARGUMENT: `config` breaks a rule above. TKM_ERR_SPACE: `work` is too small.
 * A bad vocabulary image is no error here: the server starts, and tells the host what is wrong. */
tkm_status tkm_server_init(tkm_server *server, const tkm_server_config *config, void *work,
                           size_t work_size);

/* Takes received bytes, split anywhere, and returns how many it took: all of them, unless a request
 * ends sooner. That request has then been served: transmit its reply, and pass the rest again.
 * A new reply replaces what is unsent of the last. Damaged frames and other noise are dropped,
 * and the host sends its request again. */
size_t tkm_server_receive(tkm_server *server, const uint8_t *bytes, size_t count);

/* Writes the next bytes of the reply to `out`, and returns how many: 0 when there is nothing to
 * send. Any `capacity` from 1 up will do. */
size_t tkm_server_transmit(tkm_server *server, uint8_t *out, size_t capacity);

#ifdef __cplusplus
}
#endif
#endif
