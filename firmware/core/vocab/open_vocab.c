/* Opens a vocabulary image in two steps. Viewing finds the tables, in constant time, and needs
 * only their headers to be there. Checking tests every index in them, so that no reader has to. */
#include "../base/image.h"
#include "compact.h"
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
    PLAC,
    ROLE,
    PAIR,
    DFLT,
    TAG_COUNT
};

static const uint32_t TAGS[TAG_COUNT] = {
    TKM_TAG('H', 'E', 'A', 'D'), TKM_TAG('T', 'E', 'X', 'T'), TKM_TAG('O', 'F', 'F', 'S'),
    TKM_TAG('A', 'T', 'T', 'R'), TKM_TAG('S', 'O', 'R', 'T'), TKM_TAG('S', 'P', 'E', 'C'),
    TKM_TAG('L', 'E', 'A', 'D'), TKM_TAG('P', 'I', 'L', 'O'), TKM_TAG('S', 'L', 'O', 'T'),
    TKM_TAG('R', 'A', 'N', 'K'), TKM_TAG('B', 'Y', 'T', 'E'), TKM_TAG('J', 'O', 'I', 'N'),
    TKM_TAG('C', 'L', 'A', 'S'), TKM_TAG('S', 'P', 'L', 'T'), TKM_TAG('N', 'O', 'R', 'M'),
    TKM_TAG('P', 'L', 'A', 'C'), TKM_TAG('R', 'O', 'L', 'E'), TKM_TAG('P', 'A', 'I', 'R'),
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

static const tkm_image_kind KIND = {TKM_TAG('T', 'K', 'M', 'V'), VERSION, TAGS, TAG_COUNT};

static tkm_words_ words_of(tkm_section section) {
    return (tkm_words_){section.words, section.size / 4};
}

/* An absent section gives an empty table. */
static tkm_packed_ packed_of(tkm_section section) {
    return section.size < 8 ? (tkm_packed_){NULL, 0, 0} : tkm_packed_of(section.words);
}

static void view_head(tkm_vocab *vocab, const head_section *head) {
    vocab->size = head->size;
    vocab->kind = (uint16_t)head->kind;
    vocab->flags = (uint16_t)head->flags;
    vocab->bos = head->bos;
    vocab->eos = head->eos;
    vocab->longest_piece = (uint16_t)head->longest_piece;
    vocab->special_window = head->special_window;
}

static bool view_pieces(tkm_vocab *vocab, const tkm_section *sections) {
    if (TOKMOTE_COMPACT && sections[PLAC].size > 0) {
        vocab->index.compact.places = packed_of(sections[PLAC]);
        vocab->index.compact.roles = words_of(sections[ROLE]);
        return true;
    }
    const uint32_t base_count = vocab->size / TKM_SPANS_PER_BASE + 1;
    if (sections[OFFS].size / 4 <= base_count) {
        return false;
    }
    const uint32_t *bases = sections[OFFS].words + 1;
    vocab->pieces = (tkm_spans_){bases, bases + base_count, sections[OFFS].words[0]};
    vocab->index.hash.pilots =
        (tkm_bytes){(const uint8_t *)sections[PILO].words, sections[PILO].size};
    vocab->index.hash.slots = packed_of(sections[SLOT]);
    return true;
}

static void view_joins(tkm_vocab *vocab, const tkm_section *sections) {
    vocab->joins = sections[JOIN].words;
    if (sections[PAIR].size >= 4) {
        vocab->join_classes = (uint8_t)sections[PAIR].words[0];
        vocab->joins = sections[PAIR].words + 1;
    }
}

static bool view_patterns(tkm_patterns_ *patterns, tkm_section moves, tkm_section classes) {
    if (moves.size < 8 || moves.words[0] > moves.size / 4 - 2 || classes.size < ASCII_COUNT) {
        return false;
    }
    patterns->class_count = moves.words[1];
    patterns->starts = (tkm_words_){moves.words + 2, moves.words[0]};
    patterns->moves = moves.words + 2 + moves.words[0];
    patterns->ascii_classes = (const uint8_t *)classes.words;
    patterns->class_ranges =
        (tkm_words_){classes.words + ASCII_COUNT / 4, (classes.size - ASCII_COUNT) / 4};
    return true;
}

static tkm_status view(tkm_vocab *vocab, const tkm_section *sections) {
    if ((!TOKMOTE_NORMALIZER && sections[NORM].size > 0) ||
        (!TOKMOTE_COMPACT && sections[PLAC].size > 0)) {
        return TKM_ERR_UNSUPPORTED;
    }
    if (sections[HEAD].size < sizeof(head_section)) {
        return TKM_ERR_IMAGE;
    }
    const head_section *head = (const head_section *)sections[HEAD].words;
    if (head->flags > TKM_VOCAB_KNOWN_FLAGS) {
        return TKM_ERR_VERSION;
    }
    view_head(vocab, head);
    vocab->text = (const uint8_t *)sections[TEXT].words;
    vocab->attributes = words_of(sections[ATTR]);
    vocab->defaults = words_of(sections[DFLT]);
    vocab->sorted = packed_of(sections[SORT]);
    vocab->specials = packed_of(sections[SPEC]);
    vocab->ranks = packed_of(sections[RANK]);
    vocab->special_leads = sections[LEAD].words;
    vocab->last_lead = (uint8_t)(sections[LEAD].size / 4 - 1);
    vocab->byte_tokens = sections[BYTE].words;
    if (sections[NORM].size > 0) {
        vocab->normalizer = (const tkm_normalizer_head *)sections[NORM].words;
    }
    bool found = view_pieces(vocab, sections);
    if (vocab->kind == TKM_KIND_BYTE_BPE) {
        found = found && view_patterns(&vocab->patterns, sections[SPLT], sections[CLAS]);
    } else {
        view_joins(vocab, sections);
    }
    return found ? TKM_OK : TKM_ERR_IMAGE;
}

static bool is_token_or_none(const tkm_vocab *vocab, tkm_token token) {
    return token < vocab->size || token == TKM_NO_TOKEN;
}

static bool is_valid_head(const tkm_vocab *vocab, const head_section *head) {
    return head->size > 0 && head->size <= TKM_MAX_VOCAB_SIZE && head->kind < TKM_KIND_COUNT &&
           is_token_or_none(vocab, head->bos) && is_token_or_none(vocab, head->eos) &&
           head->longest_piece <= MAX_PIECE_SIZE && head->special_window > 0 &&
           head->special_window <= MAX_SPECIAL_WINDOW;
}

/* Every entry must be below `limit`. */
static bool is_valid_packed(tkm_section section, uint32_t limit) {
    const tkm_packed_ table = packed_of(section);
    if (table.count > MAX_PACKED_COUNT || table.bits > MAX_PACKED_BITS ||
        section.size / 4 < 2 + table.count * table.bits / 32 + 2) {
        return false;
    }
    for (uint32_t i = 0; i < table.count; i++) {
        if (tkm_packed_at(&table, i) >= limit) {
            return false;
        }
    }
    return true;
}

/* The pieces must follow one another within the text, none longer than the longest. */
static bool are_valid_spans(const tkm_vocab *vocab, tkm_section section, uint32_t text_size) {
    const uint32_t count = vocab->pieces.count;
    if (count != vocab->size ||
        section.size < 4 + 4 * (count / TKM_SPANS_PER_BASE + 1) + 2 * (count + 1)) {
        return false;
    }
    uint32_t start = 0;
    for (uint32_t i = 0; i <= count; i++) {
        uint32_t end = tkm_span_start(&vocab->pieces, i);
        if (end < start || end > text_size || end - start > vocab->longest_piece) {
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

/* Each piece must lie within the pool, and be no longer than the longest. */
static bool are_valid_places(const tkm_vocab *vocab, tkm_section section, uint32_t pool_size) {
    const tkm_packed_ *places = &vocab->index.compact.places;
    if (!is_valid_packed(section, UINT32_MAX) || places->count < vocab->size) {
        return false;
    }
    for (tkm_token token = 0; token < vocab->size; token++) {
        const uint32_t entry = tkm_packed_at(places, token);
        if ((entry & TKM_PIECE_LONG) == TKM_PIECE_LONG &&
            (entry >> TKM_PIECE_SIZE_BITS) + 1 >= places->count) {
            return false;
        }
        const tkm_piece_place place = tkm_piece_place_of(places, token);
        if (place.size > vocab->longest_piece || place.start + place.size > pool_size) {
            return false;
        }
    }
    return true;
}

static bool are_valid_pieces(const tkm_vocab *vocab, const tkm_section *sections) {
    if (tkm_is_compact(vocab)) {
        return are_valid_places(vocab, sections[PLAC], sections[TEXT].size) &&
               are_valid_ranges(&vocab->index.compact.roles, TKM_ROLE_BITS, vocab->size,
                                TKM_ROLE_COUNT);
    }
    return are_valid_spans(vocab, sections[OFFS], sections[TEXT].size) &&
           is_valid_packed(sections[SLOT], vocab->size << TKM_SLOT_ID_SHIFT) &&
           vocab->index.hash.slots.count > 0 && vocab->index.hash.pilots.size > 0;
}

static bool are_all_below(const uint8_t *bytes, uint32_t count, uint32_t limit) {
    while (count > 0 && bytes[count - 1] < limit) {
        count--;
    }
    return count == 0;
}

static bool are_valid_joins(const tkm_vocab *vocab, const tkm_section *sections) {
    const uint32_t count = vocab->join_classes;
    if (sections[PAIR].size == 0) {
        return sections[JOIN].size == 256 * 256 / 8;
    }
    return sections[PAIR].size / 4 >= 1 + 256 / 4 + (count * count + 31) / 32 &&
           are_all_below((const uint8_t *)vocab->joins, 256, count);
}

static bool are_valid_tokens(const tkm_vocab *vocab, const tkm_section *sections) {
    return are_valid_ranges(&vocab->attributes, TKM_ATTRIBUTE_BITS, vocab->size,
                            2 * TKM_ATTR_END) &&
           is_valid_packed(sections[SORT], vocab->size) &&
           is_valid_packed(sections[SPEC], vocab->size) &&
           (sections[LEAD].size == 256 * 4 || sections[LEAD].size == ASCII_COUNT * 4);
}

static bool are_valid_merges(const tkm_vocab *vocab, const tkm_section *sections) {
    if (sections[BYTE].size != 256 * 4) {
        return false;
    }
    for (uint32_t byte = 0; byte < 256; byte++) {
        if (!is_token_or_none(vocab, vocab->byte_tokens[byte])) {
            return false;
        }
    }
    return sections[RANK].size == 0 ||
           (is_valid_packed(sections[RANK], UINT32_MAX) && vocab->ranks.count == vocab->size);
}

static bool are_valid_classes(const tkm_patterns_ *patterns) {
    return are_all_below(patterns->ascii_classes, ASCII_COUNT, patterns->class_count) &&
           patterns->class_count < 1u << TKM_CLASS_BITS &&
           are_valid_ranges(&patterns->class_ranges, TKM_CLASS_BITS, CODE_POINT_COUNT,
                            patterns->class_count);
}

static bool are_valid_patterns(const tkm_patterns_ *patterns, tkm_section section) {
    const uint32_t count = patterns->starts.count;
    const uint32_t move_count = (section.size - 8 - 4 * count) / 2;
    if (count == 0 || count > TKM_MAX_PATTERNS_ || move_count <= patterns->class_count) {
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
    return are_valid_classes(patterns);
}

static bool are_code_point_ranges(const tkm_vocab *vocab, uint32_t table, uint32_t value_limit) {
    const tkm_words_ ranges = words_of(tkm_normalizer_table(vocab, table));
    return are_valid_ranges(&ranges, TKM_CLASS_BITS, CODE_POINT_COUNT, value_limit);
}

static bool are_valid_nfc_tables(const tkm_vocab *vocab) {
    const tkm_section rows = tkm_normalizer_table(vocab, TKM_NORM_DECOMPOSITIONS);
    const uint32_t row_count = packed_of(rows).count / TKM_DECOMPOSITION_WIDTH;
    return are_code_point_ranges(vocab, TKM_NORM_COMBINING, 1u << TKM_CLASS_BITS) &&
           is_valid_packed(rows, CODE_POINT_COUNT) && row_count > 0 &&
           is_valid_packed(tkm_normalizer_table(vocab, TKM_NORM_COMPOSITIONS), row_count);
}

static bool is_valid_normalizer(const tkm_vocab *vocab, tkm_section section) {
    if (section.size < sizeof(tkm_normalizer_head)) {
        return false;
    }
    const tkm_normalizer_head *head = vocab->normalizer;
    for (uint32_t i = 0; i < TKM_NORM_TABLE_COUNT; i++) {
        if (head->tables[i].offset > section.size / 4 ||
            head->tables[i].size > section.size - 4 * head->tables[i].offset) {
            return false;
        }
    }
    return head->longest_special > 0 && head->longest_special <= MAX_PIECE_SIZE &&
           vocab->special_window >= TKM_NORMALIZER_STATE_SIZE + tkm_spelling_size(head) &&
           is_token_or_none(vocab, head->unknown) &&
           head->tables[TKM_NORM_UNKNOWN_TEXT].size <= MAX_PIECE_SIZE &&
           are_code_point_ranges(vocab, TKM_NORM_CATEGORIES, TKM_CATEGORY_COUNT) &&
           (!(vocab->flags & TKM_VOCAB_NFC) || are_valid_nfc_tables(vocab));
}

static bool is_valid(const tkm_vocab *vocab, const tkm_section *sections) {
    return is_valid_head(vocab, (const head_section *)sections[HEAD].words) &&
           are_valid_pieces(vocab, sections) && are_valid_tokens(vocab, sections) &&
           are_valid_merges(vocab, sections) &&
           (vocab->joins != NULL ? are_valid_joins(vocab, sections)
                                 : are_valid_patterns(&vocab->patterns, sections[SPLT])) &&
           (!tkm_has_normalizer(vocab) || is_valid_normalizer(vocab, sections[NORM]));
}

tkm_status tkm_vocab_open(tkm_vocab *vocab, const void *image, size_t size) {
    tkm_section sections[TAG_COUNT];
    tkm_vocab opened = {0};
    tkm_status status = tkm_image_open(sections, &opened.checksum, &KIND, image, size);
    if (status == TKM_OK) {
        status = view(&opened, sections);
    }
    if (status == TKM_OK && !is_valid(&opened, sections)) {
        status = TKM_ERR_IMAGE;
    }
    if (status == TKM_OK) {
        *vocab = opened;
    }
    return status;
}

tkm_status tkm_vocab_open_trusted(tkm_vocab *vocab, const void *image, size_t size) {
    tkm_section sections[TAG_COUNT];
    tkm_vocab opened = {0};
    tkm_status status = tkm_image_open_trusted(sections, &opened.checksum, &KIND, image, size);
    if (status == TKM_OK) {
        status = view(&opened, sections);
    }
    if (status == TKM_OK) {
        *vocab = opened;
    }
    return status;
}
