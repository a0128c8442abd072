/* Drives a matcher. */
#include "fuzz.h"

#define MOST_STEPS 48u

typedef struct {
    tkm_matcher matcher;
    const tkm_vocab *vocab;
    tkm_token *page;
    size_t page_size;
    bool trusted;
} walker;

/* The listed ids are exactly those that pass a check. */
static tkm_token pick_allowed(walker *walk, uint32_t choice) {
    size_t count = 0;
    tkm_token first = choice % 4 == 0 ? choice % walk->vocab->size : 0;
    tkm_status listing =
        tkm_matcher_allowed(&walk->matcher, walk->page, walk->page_size, first, &count);
    if (listing != TKM_OK && listing != TKM_OUTPUT_FULL) {
        REQUIRE(listing == TKM_ERR_ALTERNATIVES || !walk->trusted);
        return TKM_NO_TOKEN;
    }
    size_t at = 0;
    for (tkm_token id = first; walk->trusted && id < walk->vocab->size; id++) {
        if (at == count && listing == TKM_OUTPUT_FULL) {
            break;
        }
        bool listed = at < count && walk->page[at] == id;
        tkm_status status = tkm_matcher_check(&walk->matcher, id);
        REQUIRE(listed == (status == TKM_OK));
        at += listed;
    }
    REQUIRE(at == count || !walk->trusted);
    return count > 0 ? walk->page[choice % count] : TKM_NO_TOKEN;
}

/* Whether the text of every allowed token agrees with that of `token`, as far as both go. */
static bool is_only_way(walker *walk, tkm_token token) {
    tkm_bytes forced = tkm_vocab_piece(walk->vocab, token);
    for (tkm_token id = 0; id < walk->vocab->size; id++) {
        tkm_bytes piece = tkm_vocab_piece(walk->vocab, id);
        if (tkm_matcher_check(&walk->matcher, id) == TKM_OK &&
            memcmp(piece.data, forced.data, piece.size < forced.size ? piece.size : forced.size) !=
                0) {
            return false;
        }
    }
    return true;
}

static void offer(walker *walk, tkm_turn *turn, tkm_token token) {
    uint32_t digest = tkm_turn_digest(turn);
    tkm_status checked = tkm_matcher_check(&walk->matcher, token);
    REQUIRE(tkm_turn_channel(turn, token) <= TKM_CHANNEL_CALL);
    REQUIRE(tkm_turn_digest(turn) == digest);
    tkm_status accepted = tkm_turn_accept(turn, token);
    REQUIRE(accepted == checked || accepted == TKM_ERR_LOOKBACK);
    REQUIRE(accepted == TKM_OK || tkm_turn_digest(turn) == digest);
    REQUIRE(tkm_turn_result_of(turn).end_reason != TKM_END_COMPLETE ||
            tkm_matcher_is_complete(&walk->matcher));
}

/* Asking changes nothing, a later page goes on from the first, and every id can be accepted. */
static void take_forced(walker *walk, tkm_turn *turn, size_t capacity) {
    size_t size = tkm_turn_forced_work_size(turn);
    void *work = fuzz_allocate(size);
    tkm_token *ids = fuzz_allocate(capacity * sizeof *ids);
    uint32_t digest = tkm_turn_digest(turn);
    size_t count = 0;
    tkm_status status = tkm_turn_forced(turn, ids, capacity, 0, &count, work, size);
    REQUIRE(status == TKM_OK || (status == TKM_OUTPUT_FULL && count == capacity));
    if (count > 0) {
        tkm_token last = TKM_NO_TOKEN;
        size_t one = 0;
        tkm_turn_forced(turn, &last, 1, count - 1, &one, work, size);
        REQUIRE(one == 1 && last == ids[count - 1]);
    }
    REQUIRE(tkm_turn_digest(turn) == digest);
    tkm_turn_result before = tkm_turn_result_of(turn);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(i > 0 || !walk->trusted || is_only_way(walk, ids[0]));
        REQUIRE(tkm_turn_accept(turn, ids[i]) == TKM_OK);
        REQUIRE(tkm_turn_result_of(turn).has_confidence ==
                (before.has_confidence || before.tokens == 0));
    }
}

void fuzz_walk(const tkm_vocab *vocab, const tkm_grammar *grammar, tkm_bytes choices,
               bool trusted) {
    uint32_t nesting = fuzz_byte(&choices) % 12;
    uint32_t alternatives = fuzz_byte(&choices) % 12;
    size_t work_size = TKM_MATCHER_WORK_SIZE(nesting, alternatives, grammar->lookback);
    walker walk = {.vocab = vocab, .page_size = 1u + 2u * fuzz_byte(&choices), .trusted = trusted};
    walk.page = fuzz_allocate(walk.page_size * sizeof *walk.page);
    void *work = fuzz_allocate(work_size);
    if (tkm_matcher_init(&walk.matcher, grammar, nesting, alternatives, work, work_size) !=
        TKM_OK) {
        return;
    }
    static tkm_sampler sampler;
    tkm_sampler_config config = tkm_sampler_defaults(NULL);
    size_t size = tkm_sampler_work_size(&config);
    REQUIRE(tkm_sampler_init(&sampler, &config, vocab->size, fuzz_allocate(size), size) == TKM_OK);
    tkm_turn turn;
    tkm_turn_init(&turn, vocab, &sampler, &walk.matcher, &(tkm_turn_options){0});

    for (uint32_t listings = 0; choices.size > 0 && listings < MOST_STEPS;) {
        uint32_t action = fuzz_byte(&choices);
        tkm_token token = (action & 1) << 8 | fuzz_byte(&choices);
        if (action >= 0xF0) {
            tkm_turn_prime(&turn, &token, 1);
        } else if (action >= 0xE0) {
            take_forced(&walk, &turn, token % 32);
            listings++;
        } else if (action >= 0xC0) {
            offer(&walk, &turn, pick_allowed(&walk, token));
            listings++;
        } else {
            offer(&walk, &turn, token);
        }
    }
}
