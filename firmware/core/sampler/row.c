/* Streams one row of logits into its top-k.
 *
 * A few ids are "marked" for individual attention: those with a bias or penalty or, when the
 * mask allows few ids, exactly those. The scan kernel races over everything between them, and
 * stops only for a logit that would enter the top-k or is invalid. With few ids allowed, it has
 * only to look for an invalid one. */
#include "../base/maths.h"
#include "logits.h"
#include "penalties.h"
#include "row_stats.h"
#include "top_k.h"

/* No integer overflows when multiplied by this. */
#define MAX_SCALE 0x1p90f

static bool are_valid(const tkm_row_options *options) {
    bool scaled = options->scale > 0.0f && options->scale <= MAX_SCALE;
    return (scaled || !tkm_logit_is_integer(options->type)) &&
           (!options->sparse || tkm_is_logit(options->bound));
}

/* From now on the scan passes over every valid logit that is not above `key`. */
static void set_floor(tkm_row *row, int32_t key) {
    row->floor = key;
    row->has_floor = true;
}

static tkm_status list_few(tkm_row *row, size_t capacity) {
    const tkm_mask *mask = row->options.mask;
    tkm_token *few = (tkm_token *)(row->best + row->best_capacity);
    tkm_status status = mask->list_few(mask->context, few, capacity, &row->few_count);
    row->few = status == TKM_OK ? few : NULL;
    return status == TKM_OUTPUT_FULL ? TKM_OK : status;
}

/* Moves row->marked on to the lowest marked id from `first`, which is just above it. */
static void mark_next(tkm_row *row, tkm_token first) {
    if (row->few == NULL) {
        row->marked = tkm_penalties_next(row->sampler, first);
    } else if (row->few_count > 0) {
        row->marked = *row->few++;
        row->few_count--;
    } else {
        row->marked = TKM_NO_TOKEN;
    }
}

tkm_status tkm_row_begin(tkm_row *row, tkm_sampler *sampler, const tkm_row_options *options,
                         void *work, size_t work_size) {
    *row = (tkm_row){
        .sampler = sampler,
        .options = *options,
        .best = work,
        .best_capacity = tkm_stages_width(sampler),
        .threshold = TKM_RANK_OF_MINUS_INFINITY,
        .omitted_plain = TKM_MINUS_INFINITY,
        .omitted_marked = TKM_MINUS_INFINITY,
    };
    row->options.bound = tkm_soft_cap(sampler->config.softcap, options->bound);
    if (options->type == TKM_LOGITS_F32) {
        set_floor(row, (int32_t)TKM_BITS_MINUS_INFINITY);
    }
    size_t best_size = TKM_ROW_WORK_SIZE(row->best_capacity, 0);
    if (tkm_logit_size(options->type) == 0) {
        row->status = TKM_ERR_UNSUPPORTED;
    } else if (!tkm_is_aligned(work) || !are_valid(options)) {
        row->status = TKM_ERR_ARGUMENT;
    } else if (work_size < best_size) {
        row->status = TKM_ERR_SPACE;
    } else if (options->mask != NULL) {
        row->status = list_few(row, (work_size - best_size) / sizeof(tkm_token));
    }
    mark_next(row, 0);
    row->adjusts = tkm_penalties_next(sampler, 0) != TKM_NO_TOKEN;
    return row->status;
}

/* With a list of the few allowed ids, only those get this far. */
TKM_INLINE tkm_status check_mask(const tkm_row *row, tkm_token token) {
    const tkm_mask *mask = row->options.mask;
    return mask == NULL || row->few != NULL ? TKM_OK : mask->check(mask->context, token);
}

/* The worst of a full top-k is the threshold. It also sets the floor, unless a bias or penalty has
 * lowered it: then a logit below its key could still beat it. */
TKM_INLINE void raise_threshold(tkm_row *row) {
    const tkm_contender *worst = row->best;
    row->threshold = worst->rank;
    if (!row->adjusts || tkm_rank_of(tkm_logit_value(row, worst->key)) <= worst->rank) {
        set_floor(row, worst->key);
    }
}

/* Ids come in ascending order, so a newcomer must beat the threshold and not merely equal it. */
TKM_INLINE tkm_status offer(tkm_row *row, tkm_token token, float logit, int32_t key) {
    const tkm_contender newcomer = {token, tkm_rank_of(logit), key};
    if (newcomer.rank <= row->threshold) {
        return TKM_OK;
    }
    tkm_status status = check_mask(row, token);
    if (status != TKM_OK) {
        return status == TKM_ERR_FORBIDDEN ? TKM_OK : status;
    }
    if (row->best_count == row->best_capacity) {
        tkm_top_k_sift_down(row->best, row->best_count, 0, &newcomer);
    } else {
        row->best[row->best_count++] = newcomer;
        if (row->best_count < row->best_capacity) {
            return TKM_OK;
        }
        tkm_top_k_heapify(row->best, row->best_count);
    }
    raise_threshold(row);
    return TKM_OK;
}

static float adjust(const tkm_row *row, tkm_token token, float logit) {
    return row->adjusts
               ? tkm_penalties_apply(row->sampler, token, logit, row->options.skip_penalties)
               : logit;
}

/* The mask comes before bias and penalties, so what they do to a masked token is no error. */
static tkm_status judge_overflow(const tkm_row *row, tkm_token token) {
    tkm_status status = check_mask(row, token);
    if (status == TKM_ERR_FORBIDDEN) {
        return TKM_OK;
    }
    return status == TKM_OK ? TKM_ERR_LOGIT : status;
}

/* Takes the ids from row->next up to `end`; `logits` starts at row->next. */
static tkm_status take(tkm_row *row, const uint8_t *logits, tkm_token end) {
    const uint32_t type = row->options.type;
    const size_t size = tkm_logit_size(type);
    if (row->options.stats && !row->options.sparse) {
        tkm_row_stats_add(row, logits, end - row->next);
    }
    size_t count = end - row->next;
    if (row->few != NULL && tkm_logit_scan(type, logits, count, tkm_logit_ceiling(type)) < count) {
        return TKM_ERR_LOGIT;
    }
    tkm_status status = TKM_OK;
    while (status == TKM_OK) {
        size_t passed = tkm_min(row->marked, end) - row->next;
        if (row->few == NULL) {
            passed = row->has_floor ? tkm_logit_scan(type, logits, passed, row->floor) : 0;
        }
        row->next += (tkm_token)passed;
        if (row->next == end) {
            break;
        }
        tkm_token token = row->next++;
        int32_t key = tkm_logit_key(type, logits, passed);
        logits += (passed + 1) * size;
        float logit = tkm_logit_value(row, key);
        if (!tkm_is_logit(logit)) {
            return TKM_ERR_LOGIT;
        }
        if (token == row->marked) {
            logit = adjust(row, token, logit);
            mark_next(row, row->next);
            if (!tkm_is_logit(logit)) {
                status = judge_overflow(row, token);
                continue;
            }
        }
        status = offer(row, token, logit, key);
    }
    return status;
}

/* Passes over the ids from row->next up to `end`, noting the highest logit they could have. */
static tkm_status omit(tkm_row *row, tkm_token end) {
    if (row->next == end) {
        return TKM_OK;
    }
    if (!row->options.sparse) {
        return TKM_ERR_ROW;
    }
    if (row->few == NULL) {
        row->omitted_plain = row->options.bound;
    }
    for (; row->marked < end; mark_next(row, row->marked + 1)) {
        tkm_token id = row->marked;
        float reach = adjust(row, id, row->options.bound);
        if (!tkm_is_logit(reach)) {
            reach = FLT_MAX;
        }
        tkm_status status = reach > row->omitted_marked ? check_mask(row, id) : TKM_ERR_FORBIDDEN;
        if (status == TKM_OK) {
            row->omitted_marked = reach;
        } else if (status != TKM_ERR_FORBIDDEN) {
            return status;
        }
    }
    row->next = end;
    return TKM_OK;
}

tkm_status tkm_row_feed(tkm_row *row, const void *logits, tkm_token first, size_t count) {
    if (row->status != TKM_OK) {
        return row->status;
    }
    uint32_t vocab_size = row->sampler->vocab_size;
    first = (tkm_token)tkm_min(first, vocab_size);
    if (((uintptr_t)logits & (tkm_logit_size(row->options.type) - 1)) != 0) {
        row->status = TKM_ERR_ARGUMENT;
    } else {
        row->status = first < row->next ? TKM_ERR_ROW : omit(row, first);
    }
    if (row->status == TKM_OK) {
        row->status = take(row, logits, first + (tkm_token)tkm_min(count, vocab_size - first));
    }
    return row->status;
}

/* An omitted id wins a tie if it is the lower one, so equalling the threshold is enough. */
static bool could_enter(const tkm_row *row, float omitted) {
    return tkm_is_finite(omitted) && tkm_rank_of(omitted) >= row->threshold;
}

static tkm_status check_complete(tkm_row *row) {
    tkm_status status = omit(row, row->sampler->vocab_size);
    if (status != TKM_OK) {
        return status;
    }
    if (could_enter(row, row->omitted_plain)) {
        return TKM_NEED_DEEPER;
    }
    if (could_enter(row, row->omitted_marked)) {
        return row->few != NULL ? TKM_NEED_ALLOWED : TKM_NEED_BOOSTED;
    }
    return row->best_count > 0 ? TKM_OK : TKM_ERR_NO_CHOICE;
}

/* A rank has lost the sign of a zero, so that is worked out again. */
static tkm_ranked *sorted_best(tkm_row *row) {
    tkm_top_k_heapify(row->best, row->best_count);
    tkm_top_k_sort(row->best, row->best_count);
    tkm_ranked *ranked = (tkm_ranked *)row->best;
    for (size_t i = 0; i < row->best_count; i++) {
        tkm_contender item = row->best[i];
        float logit = item.rank != 0 ? tkm_logit_of(item.rank)
                                     : adjust(row, item.token, tkm_logit_value(row, item.key));
        memcpy(&ranked[i].logit, &logit, sizeof logit);
    }
    return ranked;
}

tkm_status tkm_row_finish(tkm_row *row, tkm_choice *choice) {
    tkm_status status = row->status != TKM_OK ? row->status : check_complete(row);
    row->status = TKM_ERR_ROW; /* for any call that comes after the end */
    if (status == TKM_OK) {
        int32_t key = tkm_stages_choose(row->sampler, choice, sorted_best(row), row->best_count);
        choice->raw_logit = tkm_logit_value(row, key);
        choice->stats = tkm_row_stats_finish(&row->totals);
    }
    return status;
}
