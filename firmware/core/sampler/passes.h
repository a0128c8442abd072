/* The samplers that depend on the whole row: top-k off, and top-n-sigma.
 *
 * The first pass fills a shortlist with the best logits, as for any top-k. If that does not settle
 * the token, the row is asked for again, and each later pass takes one sum over it. passes.c
 * decides which pass comes next, and pass_sums.c takes the sums. */
#ifndef TKM_PASSES_H
#define TKM_PASSES_H

#include "rounding.h"
#include "sigma.h"
#include "stages.h"

/* With this defined as 0 those samplers are refused, and the linker drops their code. */
#ifndef TOKMOTE_WHOLE_ROW_SAMPLERS
#define TOKMOTE_WHOLE_ROW_SAMPLERS (!TOKMOTE_GREEDY_ONLY)
#endif

/* What a pass gathers. The nucleus is the set of tokens that top-p keeps. */
typedef enum {
    TKM_PASS_SHORTLIST, /* a first pass that gathers nothing else */
    TKM_PASS_MEAN,      /* a first pass: top-n-sigma's mean */
    TKM_PASS_ESTIMATE,  /* a first pass: the draw's total, where nothing filters the row */
    TKM_PASS_VARIANCE,  /* top-n-sigma's variance, and an estimate of the next */
    TKM_PASS_SOFTMAX,   /* the sum of weights that top-p divides by */
    TKM_PASS_OUTLINE,   /* the first step of the search for the nucleus's last token */
    TKM_PASS_RECOUNT,   /* the second, which also sums the tokens before its range, now rounded */
    TKM_PASS_NUCLEUS,   /* any later step of that search */
    TKM_PASS_WINNER,    /* a step of the search for the token drawn from the nucleus */
    TKM_PASS_TOTAL,     /* the total of a draw in id order */
    TKM_PASS_WALK       /* that draw itself */
} tkm_pass;

/* It lies at the start of the row's work area, and the shortlist directly follows it. */
typedef struct tkm_passes_ {
    tkm_mass total;  /* of the weights in the draw, or of a recount; 0 until they are summed */
    tkm_mass target; /* of a walk */
    tkm_quantile search;
    union {
        tkm_sigma sigma;
        tkm_rounding rounding; /* once top-n-sigma has finished */
    } aid;
    tkm_ranked winner;
    float peak;    /* the highest logit */
    float cutoff;  /* the filters so far remove the logits below this */
    float softmax; /* the sum of weights, before temperature */
    int32_t scan_threshold;
    uint8_t pass; /* a tkm_pass */
    bool scans;
} tkm_passes;

TKM_INLINE bool tkm_passes_are_first(const tkm_passes *passes) {
    return passes->pass < TKM_PASS_VARIANCE;
}

/* This pass has no use for a logit below this. */
TKM_INLINE float tkm_passes_lowest_needed(const tkm_passes *passes) {
    return passes->pass == TKM_PASS_VARIANCE ? TKM_MINUS_INFINITY : passes->cutoff;
}

TKM_INLINE tkm_quantile_pool *tkm_passes_pool(const tkm_row *row) {
    return (void *)row->work;
}

/* Whether these options can take more than one pass. Top-n-sigma never removes the best token, so
 * it changes nothing where top-k keeps only that. */
TKM_INLINE bool tkm_passes_apply_to(const tkm_sampler_config *config) {
    return (config->top_k == 0 || (tkm_rank_of(config->top_n_sigma) > 0 && config->top_k > 1)) &&
           !tkm_stages_are_greedy(config);
}

/* Sets up row->passes in the first TKM_PASSES_WORK_SIZE bytes of `work`, and puts the heap after
 * it. */
void tkm_passes_begin(tkm_row *row, void *work);

/* Takes one valid logit, after bias and penalties. Asks the mask, if the token matters. */
tkm_status tkm_passes_take(tkm_row *row, tkm_token token, float logit, int32_t key);

/* Takes the logits of `count` ids from row->next, none of which has a bias or a penalty. */
tkm_status tkm_passes_take_run(tkm_row *row, const void *logits, size_t count);

/* What a token weighs in this pass: for top-p, or else in the draw. */
tkm_mass tkm_passes_mass(const tkm_row *row, float logit);

/* Ends a pass. After the first, row->work holds the sorted shortlist. Returns TKM_NEED_AGAIN; or
 * draws, and sets *key to the chosen token's. Returns TKM_ERR_ROW if the passes disagree. */
tkm_status tkm_passes_finish(tkm_row *row, tkm_choice *choice, int32_t *key);

#endif
