/* Opens a vocabulary image, and checks every index in it so that no reader has to. */
#include "../base/image.h"
#include "lookup.h"
#include "normalizer_tables.h"

enum {
    HEAD,
    TEXT,
    OFFS,
    ATTR,
    SORT,
    SPEC,
    LEAD,
    PILO,
    SLOT,
    RANK,
    BYTE,
    JOIN,
    CLAS,
    SPLT,
    NORM,
    DFLT,
    TAG_COUNT
};

static const uint32_t TAGS[TAG_COUNT] = {
    TKM_TAG('H', 'E', 'A', 'D'), TKM_TAG('T', 'E', 'X', 'T'), TKM_TAG('O', 'F', 'F', 'S'),
    TKM_TAG('A', 'T', 'T', 'R'), TKM_TAG('S', 'O', 'R', 'T'), TKM_TAG('S', 'P', 'E', 'C'),
    TKM_TAG('L', 'E', 'A', 'D'), TKM_TAG('P', 'I', 'L', 'O'), TKM_TAG('S', 'L', 'O', 'T'),
    TKM_TAG('R', 'A', 'N', 'K'), TKM_TAG('B', 'Y', 'T', 'E'), TKM_TAG('J', 'O', 'I', 'N'),
    TKM_TAG('C', 'L', 'A', 'S'), TKM_TAG('S', 'P', 'L', 'T'), TKM_TAG('N', 'O', 'R', 'M'),
    TKM_TAG('d', 'f', 'l', 't'),
};

#define VERSION            2u
#define MAX_PACKED_BITS    27u
#define MAX_PACKED_COUNT   (4 * TKM_MAX_VOCAB_SIZE)
#define MAX_PIECE_SIZE     2048u
#define MAX_SPECIAL_WINDOW 65536u
#define ASCII_COUNT        128u
#define CODE_POINT_COUNT   0x110000u

typedef struct {
    uint32_t size, kind, flags, bos, eos, longest_piece, special_window;
} head_section;

static bool is_token_or_none(const tkm_vocab *vocab, tkm_token token) {
    return token < vocab->size || token == TKM_NO_TOKEN;
}

static bool open_head(tkm_vocab *vocab, tkm_section section) {
    if (section.size < sizeof(head_section)) {
        return false;
    }
    const head_section *head = (const head_section *)section.words;
    vocab->size = head->size;
    vocab->kind = (uint16_t)head->kind;
    vocab->flags = head->flags;
    vocab->bos = head->bos;
    vocab->eos = head->eos;
    vocab->longest_piece = (uint16_t)head->longest_piece;
    vocab->special_window = head->special_window;
    return head->size > 0 && head->size <= TKM_MAX_VOCAB_SIZE && head->kind < TKM_KIND_COUNT &&
           is_token_or_none(vocab, head->bos) && is_token_or_none(vocab, head->eos) &&
           head->longest_piece <= MAX_PIECE_SIZE && head->special_window > 0 &&
           head->special_window <= MAX_SPECIAL_WINDOW;
}

/* Every entry must be below `limit`. */
static bool open_packed(tkm_packed_ *table, tkm_section section, uint32_t limit) {
    if (section.size < 8) {
        return false;
    }
    *table = tkm_packed_of(section.words);
    if (table->count > MAX_PACKED_COUNT || table->bits > MAX_PACKED_BITS ||
        section.size / 4 - 2 < table->count * table->bits / 32 + 2) {
        return false;
    }
    for (uint32_t i = 0; i < table->count; i++) {
        if (tkm_packed_at(table, i) >= limit) {
            return false;
        }
    }
    return true;
}

/* The spans must follow one another within `total` items, none longer than `longest`. */
static bool open_spans(tkm_spans_ *spans, tkm_section section, uint32_t total, uint32_t longest) {
    if (section.size < 4 || section.words[0] > TKM_MAX_VOCAB_SIZE) {
        return false;
    }
    uint32_t count = section.words[0];
    uint32_t base_count = count / TKM_SPANS_PER_BASE + 1;
    if (section.size < 4 + 4 * base_count + 2 * (count + 1)) {
        return false;
    }
    const uint32_t *bases = section.words + 1;
    *spans = (tkm_spans_){bases, bases + base_count, count};
    uint32_t start = 0;
    for (uint32_t i = 0; i <= count; i++) {
        uint32_t end = tkm_span_start(spans, i);
        if (end < start || end > total || end - start > longest) {
            return false;
        }
        start = end;
    }
    return true;
}

/* The keys must ascend from 0 and stay below `key_limit`; the values, below `value_limit`. */
static bool are_valid_ranges(const tkm_words_ *ranges, uint32_t bits, uint32_t key_limit,
                             uint32_t value_limit) {
    for (uint32_t i = 0; i < ranges->count; i++) {
        uint32_t key = ranges->words[i] >> bits;
        bool ascends = i == 0 ? key == 0 : key > ranges->words[i - 1] >> bits;
        if (!ascends || key >= key_limit || ranges->words[i] % (1u << bits) >= value_limit) {
            return false;
        }
    }
    return ranges->count > 0;
}

static bool open_tokens(tkm_vocab *vocab, const tkm_section *sections) {
    vocab->text = (const uint8_t *)sections[TEXT].words;
    vocab->attributes = (tkm_words_){sections[ATTR].words, sections[ATTR].size / 4};
    vocab->defaults = (tkm_words_){sections[DFLT].words, sections[DFLT].size / 4};
    vocab->special_leads = sections[LEAD].words;
    return open_spans(&vocab->pieces, sections[OFFS], sections[TEXT].size, vocab->longest_piece) &&
           vocab->pieces.count == vocab->size &&
           are_valid_ranges(&vocab->attributes, TKM_ATTRIBUTE_BITS, vocab->size,
                            2 * TKM_ATTR_END) &&
           open_packed(&vocab->sorted, sections[SORT], vocab->size) &&
           open_packed(&vocab->specials, sections[SPEC], vocab->size) &&
           sections[LEAD].size == 256 * 4;
}

static bool open_merges(tkm_vocab *vocab, const tkm_section *sections) {
    if (!open_packed(&vocab->slots, sections[SLOT], vocab->size << TKM_SLOT_ID_SHIFT) ||
        vocab->slots.count == 0 || sections[PILO].size == 0 || sections[BYTE].size != 256 * 4) {
        return false;
    }
    vocab->pilots = (tkm_bytes){(const uint8_t *)sections[PILO].words, sections[PILO].size};
    vocab->byte_tokens = sections[BYTE].words;
    for (uint32_t byte = 0; byte < 256; byte++) {
        if (!is_token_or_none(vocab, vocab->byte_tokens[byte])) {
            return false;
        }
    }
    return sections[RANK].size == 0 || (open_packed(&vocab->ranks, sections[RANK], UINT32_MAX) &&
                                        vocab->ranks.count == vocab->size);
}

static bool open_classes(tkm_patterns_ *patterns, tkm_section section) {
    if (section.size < ASCII_COUNT) {
        return false;
    }
    patterns->ascii_classes = (const uint8_t *)section.words;
    patterns->class_ranges =
        (tkm_words_){section.words + ASCII_COUNT / 4, (section.size - ASCII_COUNT) / 4};
    for (uint32_t i = 0; i < ASCII_COUNT; i++) {
        if (patterns->ascii_classes[i] >= patterns->class_count) {
            return false;
        }
    }
    return are_valid_ranges(&patterns->class_ranges, TKM_CLASS_BITS, CODE_POINT_COUNT,
                            patterns->class_count);
}

static bool open_patterns(tkm_patterns_ *patterns, tkm_section section) {
    if (section.size < 8) {
        return false;
    }
    uint32_t count = section.words[0];
    patterns->class_count = section.words[1];
    if (count == 0 || count > TKM_MAX_PATTERNS_ || section.size < 8 + 4 * count ||
        patterns->class_count == 0 || patterns->class_count >= 1u << TKM_CLASS_BITS) {
        return false;
    }
    patterns->starts = (tkm_words_){section.words + 2, count};
    patterns->moves = section.words + 2 + count;
    uint32_t move_count = (section.size - 8 - 4 * count) / 2;
    if (move_count <= patterns->class_count) {
        return false;
    }
    uint32_t state_limit = move_count - patterns->class_count;
    for (uint32_t i = 0; i < count; i++) {
        if (patterns->starts.words[i] >= state_limit) {
            return false;
        }
    }
    for (uint32_t i = 0; i < move_count; i++) {
        if (tkm_half_at(patterns->moves, i) / 2u >= state_limit) {
            return false;
        }
    }
    return true;
}

static bool open_cuts(tkm_vocab *vocab, const tkm_section *sections) {
    if (vocab->kind == TKM_KIND_BYTE_BPE) {
        return open_patterns(&vocab->patterns, sections[SPLT]) &&
               open_classes(&vocab->patterns, sections[CLAS]);
    }
    vocab->joins = sections[JOIN].words;
    return sections[JOIN].size == 256 * 256 / 8;
}

static bool are_code_point_ranges(const tkm_vocab *vocab, uint32_t table, uint32_t value_limit) {
    tkm_section section = tkm_normalizer_table(vocab, table);
    return are_valid_ranges(&(tkm_words_){section.words, section.size / 4}, TKM_CLASS_BITS,
                            CODE_POINT_COUNT, value_limit);
}

static bool are_valid_nfc_tables(const tkm_vocab *vocab) {
    tkm_packed_ rows, order;
    return are_code_point_ranges(vocab, TKM_NORM_COMBINING, 1u << TKM_CLASS_BITS) &&
           open_packed(&rows, tkm_normalizer_table(vocab, TKM_NORM_DECOMPOSITIONS),
                       CODE_POINT_COUNT) &&
           rows.count >= TKM_DECOMPOSITION_WIDTH &&
           open_packed(&order, tkm_normalizer_table(vocab, TKM_NORM_COMPOSITIONS),
                       rows.count / TKM_DECOMPOSITION_WIDTH);
}

static bool open_normalizer(tkm_vocab *vocab, tkm_section section) {
    if (!TOKMOTE_NORMALIZER || section.size < sizeof(tkm_normalizer_head)) {
        return section.size == 0;
    }
    const tkm_normalizer_head *head = (const tkm_normalizer_head *)section.words;
    for (uint32_t i = 0; i < TKM_NORM_TABLE_COUNT; i++) {
        if (head->tables[i].offset > section.size / 4 ||
            head->tables[i].size > section.size - 4 * head->tables[i].offset) {
            return false;
        }
    }
    vocab->normalizer = head;
    return head->longest_special > 0 && head->longest_special <= MAX_PIECE_SIZE &&
           vocab->special_window >= TKM_NORMALIZER_STATE_SIZE + tkm_spelling_size(head) &&
           is_token_or_none(vocab, head->unknown) &&
           head->tables[TKM_NORM_UNKNOWN_TEXT].size <= MAX_PIECE_SIZE &&
           are_code_point_ranges(vocab, TKM_NORM_CATEGORIES, TKM_CATEGORY_COUNT) &&
           (!(vocab->flags & TKM_VOCAB_NFC) || are_valid_nfc_tables(vocab));
}

tkm_status tkm_vocab_open(tkm_vocab *vocab, const void *image, size_t size) {
    const tkm_image_kind kind = {TKM_TAG('T', 'K', 'M', 'V'), VERSION, TAGS, TAG_COUNT};
    tkm_section sections[TAG_COUNT];
    tkm_vocab opened = {0};
    tkm_status status = tkm_image_open(sections, &opened.checksum, &kind, image, size);
    if (status != TKM_OK) {
        return status;
    }
    if (!TOKMOTE_NORMALIZER && sections[NORM].size > 0) {
        return TKM_ERR_UNSUPPORTED;
    }
    if (!open_head(&opened, sections[HEAD]) || !open_tokens(&opened, sections) ||
        !open_merges(&opened, sections) || !open_cuts(&opened, sections) ||
        !open_normalizer(&opened, sections[NORM])) {
        return TKM_ERR_IMAGE;
    }
    if (opened.flags > TKM_VOCAB_KNOWN_FLAGS) {
        return TKM_ERR_VERSION;
    }
    *vocab = opened;
    return TKM_OK;
}
