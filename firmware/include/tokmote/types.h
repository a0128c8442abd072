/* What every part of tokmote shares: token ids, statuses and the mask interface.
 *
 * Rules for the whole library:
 * - The caller owns all memory. Images and work areas must be 4-byte aligned.
 * - A call that returns a TKM_ERR_ status has changed nothing, unless its comment says otherwise.
 * - Members under "private" and names that end in an underscore may change in any release.
 * - Option structs gain members over time: start from their defaults or from zero.
 * - There is no global state, so separate objects may be used from separate threads. */
#ifndef TOKMOTE_TYPES_H
#define TOKMOTE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* 1 chooses the smallest build, which sampler.h describes. */
#ifndef TOKMOTE_GREEDY_ONLY
#define TOKMOTE_GREEDY_ONLY 0
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t tkm_token;

#define TKM_NO_TOKEN 0xFFFFFFFFu

/* Every tkm_status, as X(name, value). The values also travel on the wire, and never change. */
/* clang-format off */
#define TKM_STATUSES_(X)                                                                           \
    X(TKM_OK, 0)                                                                                   \
                                                                                                   \
    /* Not errors: the call wants something and has lost nothing. */                               \
    X(TKM_OUTPUT_FULL, 1)       /* there is more output than the buffer holds */                   \
    X(TKM_NEED_DEEPER, 2)       /* a sparse row needs more of its best logits */                   \
    X(TKM_NEED_ALLOWED, 3)      /* ...the logits of the few ids that the mask allows */            \
    X(TKM_NEED_BOOSTED, 4)      /* ...the logits of the ids in tkm_sampler_boosted() */            \
    X(TKM_NEED_AGAIN, 5)        /* the sampler needs another pass over the same row */             \
                                                                                                   \
    X(TKM_ERR_ARGUMENT, 16)     /* a value is out of range, or a pointer is misaligned */          \
    X(TKM_ERR_SPACE, 17)        /* a buffer or a limit is too small */                             \
    X(TKM_ERR_IMAGE, 18)        /* not an image of the expected kind, or a malformed one */        \
    X(TKM_ERR_VERSION, 19)      /* an image from a newer release */                                \
    X(TKM_ERR_CHECKSUM, 20)     /* a truncated or damaged image */                                 \
    X(TKM_ERR_WRONG_VOCAB, 21)  /* a grammar built for another vocabulary */                       \
    X(TKM_ERR_TOKEN, 22)        /* an id outside the vocabulary */                                 \
    X(TKM_ERR_RUN_TOO_LONG, 23) /* text with no safe cut outgrew the encoder's work area */        \
    X(TKM_ERR_LOGIT, 24)        /* a logit is NaN or +infinity */                                  \
    X(TKM_ERR_ROW, 25)          /* logits came out of order, or a dense row has a gap */           \
    X(TKM_ERR_NO_CHOICE, 26)    /* every token is masked or at -infinity */                        \
    X(TKM_ERR_FORBIDDEN, 27)    /* the grammar does not allow this token here */                   \
    X(TKM_ERR_ALTERNATIVES, 28) /* the grammar has more live readings than the matcher holds */    \
    X(TKM_ERR_UNSUPPORTED, 29)  /* an opcode, option or logit type that this build lacks */        \
    X(TKM_ERR_REQUEST, 30)      /* a malformed request, or one that continues nothing */           \
    X(TKM_ERR_NO_SESSION, 31)   /* the server has not been greeted since it started */             \
    X(TKM_ERR_LOOKBACK, 32)     /* a trigger fired with more than 256 bytes to replay */           \
    X(TKM_ERR_TRUNCATED, 33)    /* the turn has had its max_tokens */                              \
    X(TKM_ERR_NOT_FLASHED, 34)  /* no image beside the server's vocabulary has this checksum */    \
    X(TKM_ERR_FAULT, 35)        /* the server's processor has faulted */                           \
    X(TKM_ERR_MODEL, 38)            /* the model failed a step */                                  \
    X(TKM_ERR_NO_CALL, 39)          /* a result, where the last turn made no call */               \
    X(TKM_ERR_UNSPELLABLE, 40)      /* text that the vocabulary has no tokens for */               \
    X(TKM_ERR_MODE, 41)             /* this opcode needs an assistant loaded, or needs none */     \
    X(TKM_ERR_CALL, 42)         /* text that is not a call to these tools */
/* clang-format on */

#define TKM_STATUS_ENUMERATOR_(name, value) name = (value),

typedef enum tkm_status {
    TKM_STATUSES_(TKM_STATUS_ENUMERATOR_)
} tkm_status;

/* The status as it is spelled above, such as "TKM_ERR_SPACE", or else "unknown status". */
const char *tkm_status_name(tkm_status status);

/* How far a streaming call got, in items of its input and of its output. */
typedef struct tkm_progress {
    size_t read;
    size_t written;
} tkm_progress;

/* Limits which tokens a sampler may choose. tkm_matcher_mask() makes one from a grammar. */
typedef struct tkm_mask {
    void *context;

    /* Returns TKM_OK or TKM_ERR_FORBIDDEN. Any other status fails the row. */
    tkm_status (*check)(void *context, tkm_token token);

    /* Writes every allowed id in ascending order, or gives up with TKM_OUTPUT_FULL. It only saves
     * time, and may be NULL. */
    tkm_status (*list_few)(void *context, tkm_token *ids, size_t capacity, size_t *count);
} tkm_mask;

#ifdef __cplusplus
}
#endif
#endif
