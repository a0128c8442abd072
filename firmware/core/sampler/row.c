/* Streams one row of logits into its top-k.
 *
 * The scan kernel skips logits in bulk, and stops only at one that could enter the top-k or is
 * invalid. It cannot judge an id whose logit a bias or a penalty will change. Such ids are
 * "marked": the scan runs up to the next one, which is then handled on its own.
 *
 * When the mask allows few enough ids to list them, the listed ids are the marked ones instead, and
 * the scan has only to look for an invalid logit. When it gives a sieve, the same holds for the
 * ids that the sieve rules out.
 *
 * The samplers of passes.h are shown the same tokens, and alone see the passes after the first. */
#include "row.h"

#include "../base/maths.h"
#include "../base/sieve.h"
#include "logits.h"
#include "passes.h"
#include "penalties.h"
#include "row_stats.h"
#include "scan.h"
#include "stages.h"

/* Up to this scale, no integer logit overflows a float. */
#define MAX_SCALE 0x1p90f

/* seed_threshold() looks ahead in blocks of at least this many logits. It may read them twice, so
 * it keeps within this many bytes and one more for each eight tokens of the vocabulary. */
#define LEAST_SEED_BLOCK 8u
#define MOST_SEED_BYTES  8192u

/* A condition that cannot hold in a greedy build. Telling the optimizer so lets the linker drop the
 * code that depends on it. */
#define IN_FULL_BUILD(condition) (!TOKMOTE_GREEDY_ONLY && (condition))

/* Whether a greedy build takes this row. Those that it takes need no float arithmetic. */
static bool suit_greedy_build(const tkm_row_options *options) {
    bool is_unscaled = tkm_logit_is_integer(options->type) && options->zero_point == 0 &&
                       tkm_float_bits(options->scale) == tkm_float_bits(1.0f);
    return (options->type == TKM_LOGITS_F32 || is_unscaled) && tkm_logit_size(options->type) != 2 &&
           !options->stats && !options->sparse && !options->confidence;
}

static bool are_valid(const tkm_row_options *options) {
    int32_t scale = tkm_rank_of(options->scale);
    bool scaled = scale > 0 && scale <= tkm_rank_of(MAX_SCALE);
    return (scaled || !tkm_logit_is_integer(options->type)) &&
           (!options->sparse || tkm_is_logit(options->bound));
}

/* From now on the scan passes over every valid logit that is not above `key`. */
static void set_scan_threshold(tkm_row *row, int32_t key) {
    row->scan_threshold = key;
    row->scans = true;
}

/* Scans against the row's threshold. float32 goes straight to its kernel. */
TKM_INLINE size_t scan(const tkm_row *row, const void *logits, size_t count) {
    return row->options.type == TKM_LOGITS_F32
               ? tkm_scan_f32(logits, count, (uint32_t)row->scan_threshold)
               : tkm_logit_scan(row->options.type, logits, count, row->scan_threshold);
}

TKM_INLINE bool has_passes(const tkm_row *row) {
    return TOKMOTE_WHOLE_ROW_SAMPLERS && row->passes != NULL;
}

/* Whether this pass sums over the row, besides or instead of filling the heap. */
TKM_INLINE bool feeds_passes(const tkm_row *row) {
    return TOKMOTE_WHOLE_ROW_SAMPLERS && row->feeds_passes;
}

static tkm_status list_allowed(tkm_row *row, size_t capacity) {
    const tkm_mask *mask = row->options.mask;
    tkm_token *ids = (tkm_token *)(row->heap + row->heap_capacity);
    tkm_status status = mask->list_few(mask->context, ids, capacity, &row->listed_count);
    row->listed = status == TKM_OK ? ids : NULL;
    if (TKM_HAS_SIEVES && status == TKM_SIEVED) {
        row->sieve_shift = (uint8_t)row->listed_count;
    }
    return status == TKM_OUTPUT_FULL || status == TKM_SIEVED ? TKM_OK : status;
}

TKM_INLINE bool has_sieve(const tkm_row *row) {
    return TKM_HAS_SIEVES && row->sieve_shift > 0;
}

TKM_INLINE tkm_token next_penalized(const tkm_row *row, tkm_token first) {
    return TOKMOTE_GREEDY_ONLY ? TKM_NO_TOKEN : tkm_penalties_next(row->sampler, first);
}

/* Advances row->marked to the next marked id. `first` is the id after the present one. */
static void mark_next(tkm_row *row, tkm_token first) {
    if (row->listed == NULL) {
        row->marked = next_penalized(row, first);
    } else if (row->listed_count > 0) {
        row->marked = *row->listed++;
        row->listed_count--;
    } else {
        row->marked = TKM_NO_TOKEN;
    }
}

size_t tkm_row_work_size(const tkm_sampler_config *config, size_t few) {
    bool adds_passes = config->top_k > 0 && tkm_passes_apply_to(config);
    return TKM_ROW_WORK_SIZE(config->top_k, few) + (adds_passes ? TKM_PASSES_WORK_SIZE : 0);
}

tkm_status tkm_row_begin(tkm_row *row, tkm_sampler *sampler, const tkm_row_options *options,
                         void *work, size_t work_size) {
    *row = (tkm_row){
        .sampler = sampler,
        .options = *options,
        .work = work,
        .heap = work,
        .heap_capacity = tkm_stages_width(sampler),
        .rank_to_beat = TKM_RANK_OF_MINUS_INFINITY,
        .omitted_plain = TKM_MINUS_INFINITY,
        .omitted_marked = TKM_MINUS_INFINITY,
    };
    if (IN_FULL_BUILD(options->sparse)) {
        row->options.bound = tkm_soft_cap(sampler->config.softcap, options->bound);
    }
    if (options->type == TKM_LOGITS_F32) {
        set_scan_threshold(row, (int32_t)TKM_BITS_MINUS_INFINITY);
    }
    const bool takes_passes = TOKMOTE_WHOLE_ROW_SAMPLERS && tkm_passes_apply_to(&sampler->config);
    size_t used =
        row->heap_capacity * sizeof *row->heap + (takes_passes ? TKM_PASSES_WORK_SIZE : 0);
    if (tkm_logit_size(options->type) == 0 ||
        (TOKMOTE_GREEDY_ONLY && !suit_greedy_build(options))) {
        row->status = TKM_ERR_UNSUPPORTED;
    } else if (!tkm_is_aligned(work) || IN_FULL_BUILD(!are_valid(options))) {
        row->status = TKM_ERR_ARGUMENT;
    } else if (work == NULL || work_size < used) {
        row->status = TKM_ERR_SPACE;
    } else if (takes_passes) {
        tkm_passes_begin(row, work);
    }
    if (row->status == TKM_OK && options->mask != NULL && options->mask->list_few != NULL) {
        row->status = list_allowed(row, (work_size - used) / sizeof(tkm_token));
    }
    /* The work area may hold only the entries that the stages need, so a wider heap is in `row`. */
    if (IN_FULL_BUILD(options->confidence) && row->heap_capacity < TKM_WEIGHED_TOKENS) {
        row->heap = (void *)row->best;
        row->heap_capacity = TKM_WEIGHED_TOKENS;
    }
    row->marked = next_penalized(row, 0);
    row->has_penalties = row->marked != TKM_NO_TOKEN;
    if (row->listed != NULL) {
        mark_next(row, 0);
    }
    return row->status;
}

/* Once the min-heap is full, its root is the logit to beat, and the scan skips anything lower. If a
 * bias or a penalty lowered the root, the scan keeps its old threshold: a logit below the root's
 * raw one could still beat it. */
TKM_INLINE void raise_thresholds(tkm_row *row) {
    const tkm_contender *worst = row->heap;
    row->rank_to_beat = worst->rank;
    if (!IN_FULL_BUILD(row->has_penalties) ||
        tkm_rank_of(tkm_logit_value(row, worst->key)) <= worst->rank) {
        set_scan_threshold(row, worst->key);
    }
}

/* Whether a token of this rank would be among those that the stages get, so far. If not, it matters
 * only to the confidence, and must not fail a row that succeeds without that. */
static bool reaches_stages(const tkm_row *row, int32_t rank) {
    size_t ahead = 0;
    for (size_t i = 0; i < row->heap_size; i++) {
        ahead += row->heap[i].rank >= rank;
    }
    return ahead < tkm_stages_width(row->sampler);
}

/* Puts an allowed token in the heap if it beats the root. Ids come in ascending order, so a tie
 * goes to the token that is already there. */
TKM_INLINE tkm_status offer(tkm_row *row, tkm_token token, float logit, int32_t key) {
    const tkm_contender newcomer = {token, tkm_rank_of(logit), key};
    if (newcomer.rank <= row->rank_to_beat) {
        return TKM_OK;
    }
    tkm_status status = tkm_row_check_mask(row, token);
    if (status != TKM_OK) {
        bool is_harmless =
            status == TKM_ERR_FORBIDDEN || IN_FULL_BUILD(!reaches_stages(row, newcomer.rank));
        return is_harmless ? TKM_OK : status;
    }
    if (TOKMOTE_GREEDY_ONLY) {
        row->heap[0] = newcomer;
        row->heap_size = 1;
    } else if (row->heap_size == row->heap_capacity) {
        tkm_top_k_sift_down(row->heap, row->heap_size, 0, &newcomer);
    } else {
        row->heap[row->heap_size++] = newcomer;
        if (row->heap_size < row->heap_capacity) {
            return TKM_OK;
        }
        tkm_top_k_heapify(row->heap, row->heap_size);
    }
    raise_thresholds(row);
    return TKM_OK;
}

static float penalize(const tkm_row *row, tkm_token token, float logit) {
    return IN_FULL_BUILD(row->has_penalties)
               ? tkm_penalties_apply(row->sampler, token, logit, row->options.skip_penalties)
               : logit;
}

/* The mask comes before bias and penalties, so what they do to a masked token is no error. */
static tkm_status judge_overflow(const tkm_row *row, tkm_token token) {
    tkm_status status = tkm_row_check_mask(row, token);
    if (status == TKM_ERR_FORBIDDEN) {
        return TKM_OK;
    }
    return status == TKM_OK ? TKM_ERR_LOGIT : status;
}

/* How many of `count` logits come before one that is invalid, or could enter the heap and gets
 * through the sieve. */
TKM_OUTLINE size_t scan_sieved(const tkm_row *row, const uint8_t *logits, size_t count) {
    const uint32_t *sieve = (const uint32_t *)(row->work + tkm_stages_width(row->sampler));
    const uint32_t type = row->options.type;
    const size_t size = tkm_logit_size(type);
    const tkm_token first = row->next;
    for (size_t at = 0;;) {
        if (row->scans) {
            at += tkm_logit_scan(type, logits + at * size, count - at, row->scan_threshold);
        }
        tkm_token id = first + (tkm_token)at;
        size_t closed = tkm_sieve_next(sieve, row->sieve_shift, id, first + (tkm_token)count) - id;
        if (closed > 0) {
            closed = tkm_logit_scan(type, logits + at * size, closed, tkm_logit_highest_key(type));
        }
        if (closed == 0) {
            return at;
        }
        at += closed;
    }
}

/* Passes over up to *count unmarked logits, and lowers *count to stop at one that could enter the
 * heap. After the first pass none can. */
TKM_INLINE tkm_status pass_over(tkm_row *row, const void *logits, size_t *count, bool feeds) {
    if (!feeds && has_sieve(row)) {
        *count = scan_sieved(row, logits, *count);
    } else if (!feeds || tkm_passes_are_first(row->passes)) {
        *count = row->scans ? scan(row, logits, *count) : 0;
    }
    return feeds ? tkm_passes_take_run(row, logits, *count) : TKM_OK;
}

/* Takes the logit that a scan stopped at, or that of a marked id. */
TKM_INLINE tkm_status take_one(tkm_row *row, tkm_token token, int32_t key, bool feeds) {
    float logit = tkm_logit_value(row, key);
    if (!tkm_is_logit(logit)) {
        return TKM_ERR_LOGIT;
    }
    if (token == row->marked) {
        logit = penalize(row, token, logit);
        mark_next(row, row->next);
        if (!tkm_is_logit(logit)) {
            return judge_overflow(row, token);
        }
    }
    tkm_status status = feeds ? tkm_passes_take(row, token, logit, key) : TKM_OK;
    return status == TKM_OK ? offer(row, token, logit, key) : status;
}

/* Most of the logits that enter the heap come early and are soon pushed out. Looking ahead for a
 * threshold keeps many of them out. It works only on logits that no mask or penalty changes. */
TKM_OUTLINE void seed_threshold(tkm_row *row, const uint8_t *logits, tkm_token end) {
    size_t most =
        (MOST_SEED_BYTES + row->sampler->vocab_size / 8) / tkm_logit_size(row->options.type);
    size_t count = tkm_min(tkm_min(row->marked, end) - row->next, most);
    int32_t threshold = 0;
    if (count >= LEAST_SEED_BLOCK * row->heap_capacity &&
        tkm_logit_find_threshold(row, logits, count / row->heap_capacity, &threshold)) {
        set_scan_threshold(row, threshold);
    }
}

/* Reads the logits of the ids from row->next up to `end`; `logits` starts at row->next. `feeds` is
 * a constant, so that rows which take one pass have a loop that never tests for others. */
TKM_INLINE tkm_status take(tkm_row *row, const uint8_t *logits, tkm_token end, bool feeds) {
    const uint32_t type = row->options.type;
    const size_t size = tkm_logit_size(type);
    if (IN_FULL_BUILD(row->options.stats) && !row->options.sparse) {
        tkm_row_stats_add(row, logits, end - row->next);
    }
    size_t count = end - row->next;
    if (row->listed != NULL &&
        tkm_logit_scan(type, logits, count, tkm_logit_highest_key(type)) < count) {
        return TKM_ERR_LOGIT;
    }
    if (!feeds && row->heap_size == 0 && IN_FULL_BUILD(row->heap_capacity > TKM_WEIGHED_TOKENS) &&
        row->options.mask == NULL) {
        seed_threshold(row, logits, end);
    }
    tkm_status status = TKM_OK;
    while (status == TKM_OK) {
        size_t passed = tkm_min(row->marked, end) - row->next;
        if (row->listed == NULL) {
            status = pass_over(row, logits, &passed, feeds);
        }
        row->next += (tkm_token)passed;
        if (status != TKM_OK || row->next == end) {
            break;
        }
        int32_t key = tkm_logit_key(type, logits, passed);
        logits += (passed + 1) * size;
        status = take_one(row, row->next++, key, feeds);
    }
    return status;
}

/* Skips the ids from row->next up to `end`, which a sparse row has left out. Notes the highest
 * logit that any of them could have, for check_complete(). */
static tkm_status omit(tkm_row *row, tkm_token end) {
    if (row->next == end) {
        return TKM_OK;
    }
    if (!IN_FULL_BUILD(row->options.sparse)) {
        return TKM_ERR_ROW;
    }
    if (row->listed == NULL) {
        row->omitted_plain = row->options.bound;
    }
    for (; row->marked < end; mark_next(row, row->marked + 1)) {
        tkm_token id = row->marked;
        float reach = penalize(row, id, row->options.bound);
        if (!tkm_is_logit(reach)) {
            reach = FLT_MAX;
        }
        tkm_status status =
            reach > row->omitted_marked ? tkm_row_check_mask(row, id) : TKM_ERR_FORBIDDEN;
        if (status == TKM_OK) {
            row->omitted_marked = reach;
        } else if (status != TKM_ERR_FORBIDDEN) {
            return status;
        }
    }
    row->next = end;
    return TKM_OK;
}

/* How many of the next ids need nothing but the scan, unless it stops. */
static size_t count_plain(const tkm_row *row) {
    bool only_scans = !TOKMOTE_GREEDY_ONLY && row->scans && row->listed == NULL &&
                      !row->options.stats && !feeds_passes(row);
    return only_scans ? tkm_min(row->marked, row->sampler->vocab_size) - row->next : 0;
}

TKM_OUTLINE tkm_status feed(tkm_row *row, const void *logits, tkm_token first, size_t count) {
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
    if (row->status == TKM_OK && count > 0) {
        tkm_token end = first + (tkm_token)tkm_min(count, vocab_size - first);
        row->status =
            feeds_passes(row) ? take(row, logits, end, true) : take(row, logits, end, false);
    }
    row->plain_count = count_plain(row);
    return row->status;
}

/* In most small chunks the scan finds nothing, and then there is nothing else to do. */
tkm_status tkm_row_feed(tkm_row *row, const void *logits, tkm_token first, size_t count) {
    if (!TOKMOTE_GREEDY_ONLY && row->status == TKM_OK && first == row->next &&
        count - 1 < row->plain_count && tkm_is_aligned(logits)) {
        size_t passed = scan(row, logits, count);
        row->next += (tkm_token)passed;
        row->plain_count -= passed;
        if (passed == count) {
            return TKM_OK;
        }
        logits = (const uint8_t *)logits + passed * tkm_logit_size(row->options.type);
        first = row->next;
        count -= passed;
    }
    return feed(row, logits, first, count);
}

/* An omitted id wins a tie if it is the lower one, so it could enter by equalling the root. */
static bool could_enter(const tkm_row *row, float omitted) {
    return tkm_is_finite(omitted) && tkm_rank_of(omitted) >= row->rank_to_beat;
}

static tkm_status check_omitted(const tkm_row *row) {
    if (could_enter(row, row->omitted_plain)) {
        return TKM_NEED_DEEPER;
    }
    if (could_enter(row, row->omitted_marked)) {
        return row->listed != NULL ? TKM_NEED_ALLOWED : TKM_NEED_BOOSTED;
    }
    return TKM_OK;
}

static tkm_status check_complete(tkm_row *row) {
    tkm_status status = omit(row, row->sampler->vocab_size);
    if (status == TKM_OK && IN_FULL_BUILD(row->options.sparse)) {
        status = check_omitted(row);
    }
    return status == TKM_OK && row->heap_size == 0 ? TKM_ERR_NO_CHOICE : status;
}

/* Sorts the heap, and turns ranks back into logits. A rank does not keep the sign of a zero, so a
 * zero is computed again from its key. */
static void sort_top_k(tkm_row *row) {
    if (IN_FULL_BUILD(row->heap_size > 1)) {
        if (row->heap_size < row->heap_capacity) {
            tkm_top_k_heapify(row->heap, row->heap_size);
        }
        tkm_top_k_sort(row->heap, row->heap_size);
    }
    tkm_top_k_entry *entries = (void *)row->heap;
    for (size_t i = 0; i < row->heap_size; i++) {
        tkm_contender item = row->heap[i];
        float logit = item.rank != 0 ? tkm_logit_of(item.rank)
                                     : penalize(row, item.token, tkm_logit_value(row, item.key));
        entries[i].ranked = (tkm_ranked){item.token, logit, item.key};
    }
}

/* Leaves the best of the sorted top-k in `row`, out of the stages' reach, and as many as the stages
 * need in the work area. */
static void keep_best(tkm_row *row) {
    row->chosen = TKM_NO_TOKEN; /* until the last pass */
    row->best_count = (uint8_t)tkm_min(row->heap_size, TKM_WEIGHED_TOKENS);
    row->heap_size = tkm_min(row->heap_size, tkm_stages_width(row->sampler));
    memmove(row->best, row->heap, row->best_count * sizeof *row->best);
    memmove(row->work, row->heap, row->heap_size * sizeof *row->work);
}

/* Opens the row for another pass, unless it has left out a logit which that pass would need. */
static tkm_status rewind_row(tkm_row *row) {
    row->rank_to_beat = tkm_rank_of(tkm_passes_lowest_needed(row->passes));
    tkm_status status = check_omitted(row);
    if (status != TKM_OK) {
        return status;
    }
    if (row->listed != NULL) {
        tkm_token *first = (tkm_token *)(row->work + tkm_stages_width(row->sampler));
        row->listed_count = (size_t)(row->listed - first);
        row->listed = first;
    }
    row->rank_to_beat = INT32_MAX; /* which closes the heap */
    row->options.stats = false;    /* as they are complete */
    row->feeds_passes = true;
    row->next = 0;
    mark_next(row, 0);
    row->status = TKM_OK;
    return TKM_NEED_AGAIN;
}

/* Draws from a complete pass, or asks for another. */
TKM_OUTLINE tkm_status choose(tkm_row *row, tkm_choice *choice) {
    if (!has_passes(row) || tkm_passes_are_first(row->passes)) {
        sort_top_k(row);
        if (IN_FULL_BUILD(row->options.confidence)) {
            keep_best(row);
        }
    }
    int32_t key = 0;
    if (has_passes(row)) {
        tkm_status status = tkm_passes_finish(row, choice, &key);
        if (status != TKM_OK) {
            return status == TKM_NEED_AGAIN ? rewind_row(row) : status;
        }
    } else if (TOKMOTE_GREEDY_ONLY || tkm_stages_are_greedy(&row->sampler->config)) {
        key = tkm_stages_choose_greedily(row->sampler, choice, row->work);
    } else {
        key = tkm_stages_choose(row->sampler, choice, (void *)row->work, row->heap_size);
    }
    choice->raw_logit = tkm_logit_value(row, key);
    choice->stats = TOKMOTE_GREEDY_ONLY ? (tkm_stats){0} : tkm_row_stats_finish(&row->totals);
    if (IN_FULL_BUILD(row->options.confidence)) {
        row->chosen = choice->chosen.token;
        row->chosen_logit = penalize(row, row->chosen, choice->raw_logit);
    }
    return TKM_OK;
}

tkm_status tkm_row_finish(tkm_row *row, tkm_choice *choice) {
    tkm_status status = row->status != TKM_OK ? row->status : check_complete(row);
    row->status = TKM_ERR_ROW; /* for any call that comes after the end */
    row->plain_count = 0;
    return status == TKM_OK ? choose(row, choice) : status;
}
