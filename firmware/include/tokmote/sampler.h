/* Chooses the next token from a row of logits that streams past and is never stored.
 *
 * The order is llama.cpp's with the grammar first: mask, bias, penalties, DRY, top-n-sigma, top-k,
 * typical, top-p, min-p, XTC, temperature, draw. Equal logits rank by lower id. Results are the
 * same on every target.
 *
 * With top-k off or top-n-sigma on, the row may have to stream past more than once: see
 * tkm_row_finish(). To save flash, compile the library with TOKMOTE_WHOLE_ROW_SAMPLERS defined as
 * 0, and tkm_sampler_init() refuses those two with TKM_ERR_UNSUPPORTED. */
#ifndef TOKMOTE_SAMPLER_H
#define TOKMOTE_SAMPLER_H

#include "tokmote/vocab.h"

/* Define TOKMOTE_GREEDY_ONLY as 1, for the library and for your own files, to keep only greedy
 * sampling. That saves most of the sampler's flash and RAM, and changes no result. All else is then
 * refused with TKM_ERR_UNSUPPORTED:
 * - tkm_sampler_init() needs `temp` and `repeat_last_n` at 0, and takes no soft cap, bias,
 *   ignore_eos, DRY, typical_p, XTC or dynatemp_range.
 * - tkm_row_begin() takes float32, or integers of 8 or 32 bits with a scale of 1 and a zero point
 *   of 0. It takes no `stats`, `sparse` or `confidence`.
 * - Assistants and the replay server do not start.
 *
 * The option changes the size of a tkm_sampler, so files that disagree on it must not link. */
#if TOKMOTE_GREEDY_ONLY
#define tkm_sampler_init   tkm_sampler_init_greedy_only_
#define tkm_assistant_init tkm_assistant_init_greedy_only_
#define tkm_server_init    tkm_server_init_greedy_only_
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tkm_bias {
    tkm_token token;
    float value; /* added to the logit; -infinity bans the token */
} tkm_bias;

/* The options have llama.cpp's names and meanings. Their defaults and ranges are listed below. */
typedef struct tkm_sampler_config {
    uint32_t seed;
    float softcap; /* each logit x first becomes softcap * tanh(x / softcap); off at 0 */

    const tkm_bias *biases; /* in any order; copied */
    size_t bias_count;
    uint32_t ignore_eos; /* 1 bans every end-of-generation token; needs `vocab` */

    uint32_t repeat_last_n;  /* how many accepted tokens the next three see */
    float repeat_penalty;    /* off at 1 */
    float frequency_penalty; /* off at 0 */
    float presence_penalty;  /* off at 0 */

    float dry_multiplier; /* off at 0; needs `vocab` */
    float dry_base;
    uint32_t dry_allowed_length;
    uint32_t dry_penalty_last_n; /* at most 4,096 while DRY is on */
    /* Copied. Each entry is a text's size and a count of ids, in a byte each; the text; and the
     * ids, in four bytes each. With no ids, any token that contains the text is a breaker. With
     * ids, a token that ends in the text is one when they follow it. */
    tkm_bytes dry_breakers;

    /* Off at 0, which rules out typical_p, XTC, dynatemp_range and a min_keep above 1. */
    uint32_t top_k;
    uint32_t min_keep;     /* for the next four */
    float typical_p;       /* off at 1 */
    float top_p;           /* off at 1 */
    float min_p;           /* off at 0 */
    float xtc_probability; /* off at 0 */
    float xtc_threshold;
    float temp;           /* greedy at 0 or below */
    float dynatemp_range; /* off at 0 */
    float dynatemp_exp;

    const tkm_vocab *vocab; /* or NULL; must outlive the sampler */

    float top_n_sigma;   /* off at 0 or below */
    bool asks_for_top_k; /* set by tkm_sampler_defaults(); a top_k of 0 is then refused */
} tkm_sampler_config;

/* The numbers in tkm_sampler_config, as X(name, key, member, type, default, range). A key stands
 * for its option on the wire and in a vocabulary image, so it never changes; protocol.h has keys
 * 22 to 24. The Python host reads this text, so keep each row on one line.
 *
 * A REAL is a finite float, a COUNT is a uint32_t, and a FLAG is a uint32_t that is 0 or 1.
 * tkm_sampler_init() refuses a value that is not AT_LEAST, ABOVE or BETWEEN its bounds. Only the
 * host refuses one outside an ADVISED range. */
/* clang-format off */
#define TKM_SAMPLER_OPTIONS_(X)                                                                    \
    X(TKM_SET_SEED,               1,  seed,               COUNT, 0,    ANY)                        \
    X(TKM_SET_TOP_K,              2,  top_k,              COUNT, 40,   ANY)                        \
    X(TKM_SET_TOP_P,              3,  top_p,              REAL,  0.95, ADVISED(0, 1))              \
    X(TKM_SET_MIN_P,              4,  min_p,              REAL,  0.05, ADVISED(0, 1))              \
    X(TKM_SET_TEMP,               5,  temp,               REAL,  0.8,  ANY)                        \
    X(TKM_SET_REPEAT_LAST_N,      6,  repeat_last_n,      COUNT, 64,   BETWEEN(0, 1048576))        \
    X(TKM_SET_REPEAT_PENALTY,     7,  repeat_penalty,     REAL,  1,    ABOVE(0))                   \
    X(TKM_SET_FREQUENCY_PENALTY,  8,  frequency_penalty,  REAL,  0,    ANY)                        \
    X(TKM_SET_PRESENCE_PENALTY,   9,  presence_penalty,   REAL,  0,    ANY)                        \
    X(TKM_SET_TYPICAL_P,          10, typical_p,          REAL,  1,    ADVISED(0, 1))              \
    X(TKM_SET_MIN_KEEP,           11, min_keep,           COUNT, 0,    ADVISED(0, 1048576))        \
    X(TKM_SET_XTC_PROBABILITY,    12, xtc_probability,    REAL,  0,    ADVISED(0, 1))              \
    X(TKM_SET_XTC_THRESHOLD,      13, xtc_threshold,      REAL,  0.1,  ADVISED(0, 1))              \
    X(TKM_SET_DYNATEMP_RANGE,     14, dynatemp_range,     REAL,  0,    ANY)                        \
    X(TKM_SET_DYNATEMP_EXP,       15, dynatemp_exp,       REAL,  1,    AT_LEAST(0))                \
    X(TKM_SET_DRY_MULTIPLIER,     16, dry_multiplier,     REAL,  0,    ANY)                        \
    X(TKM_SET_DRY_BASE,           17, dry_base,           REAL,  1.75, ANY)                        \
    X(TKM_SET_DRY_ALLOWED_LENGTH, 18, dry_allowed_length, COUNT, 2,    ADVISED(0, 1048576))        \
    X(TKM_SET_DRY_PENALTY_LAST_N, 19, dry_penalty_last_n, COUNT, 64,   ADVISED(0, 4096))           \
    X(TKM_SET_IGNORE_EOS,         20, ignore_eos,         FLAG,  0,    ANY)                        \
    X(TKM_SET_SOFTCAP,            21, softcap,            REAL,  0,    AT_LEAST(0))                \
    X(TKM_SET_TOP_N_SIGMA,        25, top_n_sigma,        REAL,  -1,   ANY)
/* clang-format on */

typedef struct {
    uint32_t words[624], index;
} tkm_random_;

typedef struct {
    uint32_t *matches, *repeats;
    uint32_t window, repeat_count;
} tkm_dry_;

typedef struct tkm_sampler {
    /* private */
    tkm_sampler_config config;
    uint32_t vocab_size, accepted, history_capacity, history_size, history_next;
    tkm_token *bias_ids, *history, *history_sorted;
    uint32_t *bias_bits;
    tkm_dry_ dry;
#if TOKMOTE_GREEDY_ONLY
    uint32_t draws;
#else
    tkm_random_ random;
#endif
    tkm_random_ *xtc_random;
} tkm_sampler;

/* llama.cpp's defaults, with seed 0. If `vocab` is not NULL, it is set, and the defaults that its
 * model stores apply. If those cannot be run, as with mirostat, top_k is 0 and asks_for_top_k is
 * set: choose a top_k. */
tkm_sampler_config tkm_sampler_defaults(const tkm_vocab *vocab);

/* 8 bytes for each bias and each token of history; with DRY 8 more; with XTC 2,500 in all.
 * The defaults need 512. */
size_t tkm_sampler_work_size(const tkm_sampler_config *config);

/* The same with no biases and no DRY, for an export's images.h. */
#define TKM_SAMPLER_WORK_SIZE_(repeat_last_n, has_xtc)                                             \
    (8u * (repeat_last_n) + ((has_xtc) ? 2500u : 0u))

/* Starts with an empty history. `work` must outlive `sampler`, and may be NULL if it needs none. */
tkm_status tkm_sampler_init(tkm_sampler *sampler, const tkm_sampler_config *config,
                            uint32_t vocab_size, void *work, size_t work_size);

/* Adds a prompt token or a chosen token to the penalty history. */
tkm_status tkm_sampler_accept(tkm_sampler *sampler, tkm_token token);

/* Writes, in ascending order, the ids from `first` up whose logit a bias or penalty could raise.
 * On TKM_OUTPUT_FULL there may be more: call again from the last id plus one. */
tkm_status tkm_sampler_boosted(const tkm_sampler *sampler, tkm_token *ids, size_t capacity,
                               tkm_token first, size_t *count);

/* A hash of the options, the history and the generator; equal on all targets. */
uint32_t tkm_sampler_digest(const tkm_sampler *sampler);

typedef enum tkm_logit_type {
    TKM_LOGITS_F32 = 0,
    TKM_LOGITS_F16 = 1,
    TKM_LOGITS_BF16 = 2,
    TKM_LOGITS_I8 = 3,
    TKM_LOGITS_U8 = 4,
    TKM_LOGITS_I16 = 5,
    TKM_LOGITS_U16 = 6,
    TKM_LOGITS_I32 = 7
} tkm_logit_type;

typedef struct tkm_row_options {
    uint32_t type;        /* a tkm_logit_type */
    float scale;          /* an integer q stands for (q - zero_point) * scale; above 0 */
    int32_t zero_point;   /* this and the scale are ignored for floats */
    const tkm_mask *mask; /* or NULL; must outlive the row */
    bool skip_penalties;  /* and DRY */
    bool stats;           /* gather tkm_stats; dense rows only */
    bool sparse;          /* ids may be left out... */
    float bound;          /* ...if their scaled logits are at most this, or the mask forbids them */
    bool confidence;      /* keep what tkm_turn_weigh() needs; the row must then not be moved */
} tkm_row_options;

/* How many of the best allowed tokens a choice is weighed against, whatever top_k is. A sparse row
 * with `confidence` must be deep enough to show them. */
#define TKM_WEIGHED_TOKENS 4

typedef struct tkm_candidate {
    tkm_token token;
    float logit; /* after bias, penalties and temperature */
    float probability;
} tkm_candidate;

/* Over the row's finite logits, after scale and soft cap but before bias and mask. */
typedef struct tkm_stats {
    uint32_t count; /* 0 when there are no statistics */
    float log_sum_exp;
    float mean;
    float variance; /* of the population */
} tkm_stats;

typedef struct tkm_choice {
    tkm_candidate chosen;
    const tkm_candidate *candidates; /* those in the draw, best first; in the row's work area.
                                      * See TKM_SHORTLIST_SIZE for a top_k of 0. */
    size_t candidate_count;
    tkm_stats stats;
    float raw_logit; /* of the chosen token, as the statistics see it */
} tkm_choice;

typedef struct {
    float sum, error;
} tkm_kahan_;

typedef struct {
    uint32_t count;
    float peak;
    tkm_kahan_ mass, mean, squares;
} tkm_row_stats_;

struct tkm_contender_ {
    tkm_token token;
    int32_t rank, key;
};

struct tkm_ranked_ {
    tkm_token token;
    float logit;
    int32_t key;
};

union tkm_top_k_entry_ {
    struct tkm_contender_ contender;
    struct tkm_ranked_ ranked;
    tkm_candidate candidate;
};

typedef struct tkm_row {
    /* private */
    tkm_sampler *sampler;
    tkm_row_options options;
    struct tkm_contender_ *heap;
    tkm_token *listed, next, marked;
    size_t heap_size, heap_capacity, listed_count, plain_count;
    float omitted_plain, omitted_marked;
    int32_t scan_threshold, rank_to_beat;
    bool scans, has_penalties, feeds_passes;
    uint8_t best_count;
    tkm_row_stats_ totals;
    tkm_status status;
    uint8_t sieve_shift;
    union tkm_top_k_entry_ *work, best[TKM_WEIGHED_TOKENS];
    tkm_token chosen;
    float chosen_logit;
    struct tkm_passes_ *passes;
} tkm_row;

/* With a top_k of 0, the first pass keeps this many of the best logits. A row is "peaked" if the
 * filters leave fewer tokens than that. Of a wider draw, a tkm_choice lists only the best
 * TKM_WEIGHED_TOKENS candidates. */
#define TKM_SHORTLIST_SIZE 128

/* The most passes that any row takes. A peaked one takes one or two. */
#define TKM_MAX_PASSES 17

/* What is kept between passes, in the row's work area. */
#define TKM_PASSES_WORK_SIZE 128

/* The work area of a row: the top-k, and a list of `few` ids. When a mask allows no more ids than
 * that, they are listed once rather than tested one by one. A few hundred makes a step with little
 * choice far cheaper; 0 gives the same results. With a top_k above 0, top_n_sigma takes
 * TKM_PASSES_WORK_SIZE bytes from the list, so `few` must then be at least 32. */
#define TKM_ROW_WORK_SIZE(top_k, few)                                                              \
    (12 * (size_t)(top_k) + 4 * (size_t)(few) +                                                    \
     (size_t)((top_k) == 0) * (12 * TKM_SHORTLIST_SIZE + TKM_PASSES_WORK_SIZE))

/* Starts a row. Until tkm_row_finish() succeeds the sampler is only read, so a row can be
 * dropped at any point. Accept no token while a row is open. */
tkm_status tkm_row_begin(tkm_row *row, tkm_sampler *sampler, const tkm_row_options *options,
                         void *work, size_t work_size);

/* Takes the logits of ids `first` to `first + count - 1`, in chunks of any size and in ascending
 * order, aligned for their type. Padding past the vocabulary is ignored. An error ends the row. */
tkm_status tkm_row_feed(tkm_row *row, const void *logits, tkm_token first, size_t count);

/* Ends the row and draws. If an id left out of a sparse row could have been a candidate, draws
 * nothing and returns a TKM_NEED_ status: begin again with more logits.
 *
 * TKM_NEED_AGAIN is different, and comes only with a top_k of 0 or with top_n_sigma. The row stays
 * open: feed it the same logits from the first id, in any chunks, and finish it again. Other logits
 * give TKM_ERR_ROW, or else some token that the mask allows. */
tkm_status tkm_row_finish(tkm_row *row, tkm_choice *choice);

#ifdef __cplusplus
}
#endif
#endif
