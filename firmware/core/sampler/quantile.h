/* Finds the token at which a running sum of masses, taken best first, reaches a target. It does so
 * without sorting or storing the row: this is a radix selection.
 *
 * Each token has a "place", an integer that rises as its logit falls and then with its id. A pass
 * sums the masses of a range of places into a histogram, and the range then shrinks to the bucket
 * that holds the target. Once the range has few enough tokens, a last pass collects and sorts them.
 * A place has 49 bits, and a histogram settles 7, so a search takes at most 7 passes. */
#ifndef TKM_QUANTILE_H
#define TKM_QUANTILE_H

#include "top_k.h"
#include "weights.h"

#define TKM_BUCKET_COUNT TKM_SHORTLIST_SIZE

typedef uint64_t tkm_place;

#define TKM_PLACE_ID_BITS 20

/* A search's memory, which is that of the shortlist. */
typedef union {
    struct {
        tkm_mass masses[TKM_BUCKET_COUNT];
        uint32_t counts[TKM_BUCKET_COUNT];
    } histogram;
    tkm_top_k_entry entries[TKM_SHORTLIST_SIZE];
} tkm_quantile_pool;

typedef struct {
    tkm_place first, last;           /* the range, with both ends */
    tkm_place first_seen, last_seen; /* within it, in this pass */
    tkm_mass target;                 /* counted from the start of the range */
    uint32_t count;                  /* of the tokens collected */
    uint8_t shift;                   /* a bucket spans 2^shift places */
    bool collects;
} tkm_quantile;

/* `logit` is at most `peak`, and at most TKM_MAX_DEPTH below it. Logits closer than 2^-24, which
 * only those between -0.5 and 0.5 can be, may count as equal. */
tkm_place tkm_place_of(float peak, float logit, tkm_token token);

/* Whether a token at `place`, and any other with a logit that is no higher, is past the range. */
bool tkm_quantile_is_past(const tkm_quantile *search, tkm_place place);

/* Starts on the places up to `last`. Set a target above 0 before the first pass ends. */
void tkm_quantile_start(tkm_quantile *search, tkm_quantile_pool *pool, tkm_place last);

/* Takes a token within the range. */
void tkm_quantile_add(tkm_quantile *search, tkm_quantile_pool *pool, const tkm_ranked *item,
                      tkm_place place, tkm_mass mass);

/* The mass of the whole range, after a pass that did not collect. */
tkm_mass tkm_quantile_total(const tkm_quantile_pool *pool);

/* Roughly where the range's mass reaches `mass`, which is above 0, after such a pass. */
tkm_place tkm_quantile_estimate(const tkm_quantile *search, const tkm_quantile_pool *pool,
                                tkm_mass mass);

/* Ends a pass that did not collect, and prepares the next. Returns false if the range's mass falls
 * short of the target. */
bool tkm_quantile_narrow(tkm_quantile *search, tkm_quantile_pool *pool);

#endif
