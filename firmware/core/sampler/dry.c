#include "dry.h"

#include "../base/maths.h"
#include "../vocab/lookup.h"
#include "history.h"
#include "top_k.h"

/* `repeats` lists the tokens that would extend a repetition, in ascending order. Each entry is
 * `token << 12 | length`, with the length of the longest such repetition. */
#define LENGTH_BITS 12u
#define MAX_WINDOW  (1u << LENGTH_BITS)

#define LOG_OF_FLT_MAX 88.7228391f
#define NO_BREAKER     0xFFFFFFFFu

/* A sequence breaker: a text that ends any repetition, and the ids that must follow it, if any. */
typedef struct {
    tkm_bytes text;
    const uint8_t *tail;
    uint32_t tail_count;
} breaker;

/* Takes the first entry off `list`. Returns false if no whole one is left. */
static bool take_breaker(tkm_bytes *list, breaker *entry) {
    if (list->size < 2) {
        return false;
    }
    size_t size = 2 + list->data[0] + sizeof(tkm_token) * list->data[1];
    if (size > list->size) {
        return false;
    }
    *entry =
        (breaker){{list->data + 2, list->data[0]}, list->data + 2 + list->data[0], list->data[1]};
    *list = (tkm_bytes){list->data + size, list->size - size};
    return true;
}

uint32_t tkm_dry_window(const tkm_sampler_config *config) {
    bool on =
        !tkm_is_zero(config->dry_multiplier) && tkm_rank_of(config->dry_base) >= tkm_rank_of(1.0f);
    return on ? config->dry_penalty_last_n : 0;
}

bool tkm_dry_is_valid(const tkm_sampler_config *config) {
    tkm_bytes list = config->dry_breakers;
    breaker entry;
    while (take_breaker(&list, &entry)) {
    }
    return list.size == 0 && tkm_dry_window(config) <= MAX_WINDOW;
}

/* The token's text as llama.cpp matches it against breakers: detokenized on its own. */
static tkm_bytes word_of(const tkm_vocab *vocab, tkm_token token) {
    tkm_bytes piece = tkm_vocab_piece(vocab, token);
    bool strip = (vocab->flags & TKM_VOCAB_STRIP_SPACE) && piece.size > 0 && piece.data[0] == ' ';
    return (tkm_bytes){piece.data + strip, piece.size - strip};
}

static bool starts_breaker(tkm_bytes word, const breaker *entry) {
    if (word.size < entry->text.size) {
        return false;
    }
    size_t last = word.size - entry->text.size;
    for (size_t at = entry->tail_count > 0 ? last : 0; at <= last; at++) {
        if (memcmp(word.data + at, entry->text.data, entry->text.size) == 0) {
            return true;
        }
    }
    return false;
}

static bool tail_follows(const tkm_sampler *sampler, const breaker *entry, uint32_t age) {
    for (uint32_t i = 0; i < entry->tail_count && i < age; i++) {
        tkm_token token = tkm_history_at(sampler, age - 1 - i);
        if (memcmp(&token, entry->tail + sizeof token * i, sizeof token) != 0) {
            return false;
        }
    }
    return entry->tail_count <= age;
}

/* `token` has `age` tokens after it in the history. If a breaker starts at it, returns how many
 * tokens follow that breaker, and otherwise NO_BREAKER. */
static uint32_t count_after_breaker(const tkm_sampler *sampler, tkm_token token, uint32_t age) {
    tkm_bytes word = word_of(sampler->config.vocab, token);
    tkm_bytes list = sampler->config.dry_breakers;
    uint32_t fewest = NO_BREAKER;
    for (breaker entry; take_breaker(&list, &entry);) {
        if (starts_breaker(word, &entry) && tail_follows(sampler, &entry, age)) {
            fewest = (uint32_t)tkm_min(fewest, age - entry.tail_count);
        }
    }
    return fewest;
}

static uint32_t count_after_last_breaker(const tkm_sampler *sampler, uint32_t seen) {
    uint32_t count = NO_BREAKER;
    for (uint32_t age = 0; age < seen && count == NO_BREAKER; age++) {
        count = count_after_breaker(sampler, tkm_history_at(sampler, age), age);
    }
    return count;
}

/* The index in `repeats` of the first token from `token` up. */
static size_t index_from(const tkm_dry_ *dry, tkm_token token) {
    if (token >= TKM_MAX_VOCAB_SIZE) {
        return dry->repeat_count;
    }
    return tkm_count_below(dry->repeats, dry->repeat_count, token << LENGTH_BITS);
}

static void note_repeat(tkm_sampler *sampler, tkm_token token, uint32_t length) {
    tkm_dry_ *dry = &sampler->dry;
    uint32_t entry = token << LENGTH_BITS | length;
    size_t index = index_from(dry, token);
    uint32_t *place = dry->repeats + index;
    if (index < dry->repeat_count && *place >> LENGTH_BITS == token) {
        *place = *place > entry ? *place : entry;
    } else if (count_after_breaker(sampler, token, 0) == NO_BREAKER) {
        memmove(place + 1, place, (dry->repeat_count++ - index) * sizeof *place);
        *place = entry;
    }
}

/* matches[d] counts how many of the newest tokens in a row equal those `d` places before them.
 * Where it is not 0, the token that came next back then would extend the repetition. */
void tkm_dry_update(tkm_sampler *sampler) {
    tkm_dry_ *dry = &sampler->dry;
    uint32_t seen = (uint32_t)tkm_min(sampler->history_size, dry->window);
    uint32_t limit = count_after_last_breaker(sampler, seen);
    uint32_t allowed = sampler->config.dry_allowed_length;
    dry->repeat_count = 0;
    for (uint32_t d = 1; d < seen; d++) {
        bool repeats = tkm_history_at(sampler, d) == tkm_history_at(sampler, 0);
        dry->matches[d] = repeats ? (uint32_t)tkm_min(dry->matches[d] + 1, seen - d) : 0;
        uint32_t length = (uint32_t)tkm_min(dry->matches[d], limit);
        if (length >= allowed) {
            note_repeat(sampler, tkm_history_at(sampler, d - 1), length);
        }
    }
}

tkm_token tkm_dry_next(const tkm_sampler *sampler, tkm_token first) {
    const tkm_dry_ *dry = &sampler->dry;
    size_t index = index_from(dry, first);
    return index < dry->repeat_count ? dry->repeats[index] >> LENGTH_BITS : TKM_NO_TOKEN;
}

float tkm_dry_penalty(const tkm_sampler *sampler, tkm_token token) {
    const tkm_sampler_config *config = &sampler->config;
    if (tkm_dry_next(sampler, token) != token) {
        return 0.0f;
    }
    uint32_t length = sampler->dry.repeats[index_from(&sampler->dry, token)] % MAX_WINDOW;
    size_t exponent = length - config->dry_allowed_length;
    if (config->dry_base > 1.000001f) {
        exponent = tkm_min(exponent, (size_t)(LOG_OF_FLT_MAX / tkm_log(config->dry_base)));
    }
    double penalty = (double)config->dry_multiplier;
    for (double power = (double)config->dry_base; exponent > 0; exponent /= 2) {
        penalty = exponent % 2 ? penalty * power : penalty;
        power *= power;
    }
    return (float)penalty;
}
