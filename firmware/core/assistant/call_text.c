#include "call_text.h"

#include "numerals.h"

#define HIGH_SURROGATES 0xD800u
#define LOW_SURROGATES  0xDC00u
#define SURROGATE_COUNT 0x400u /* of each kind */
#define NO_CHARACTER    0xFFFFFFFFu

/* Each tkm_word as JSON spells it, and then as Python does. The first four have 4 letters, and the
 * last two have 5. */
static const char words[2 * TKM_WORD_OTHER][6] = {"null", "None", "true", "True", "false", "False"};

tkm_word tkm_word_of(const tkm_lexeme *lexeme) {
    size_t size = (size_t)(lexeme->end - lexeme->start);
    size_t index = 0;
    while (index < 2 * (size_t)TKM_WORD_OTHER &&
           (lexeme->kind > TKM_LEXEME_RAW || size != 4 + index / 4 ||
            memcmp(lexeme->start, words[index], size) != 0)) {
        index++;
    }
    return (tkm_word)(index / 2);
}

static void put(tkm_text_writer *writer, uint32_t byte) {
    if (writer->length < writer->capacity) {
        writer->text[writer->length] = (uint8_t)byte;
    }
    writer->length++;
}

static void put_text(tkm_text_writer *writer, const char *text) {
    while (*text != 0) {
        put(writer, (uint8_t)*text++);
    }
}

/* Takes what follows a backslash, as a code point or one half of a surrogate pair. It never takes
 * the closing quote, as that is no digit. */
static uint32_t take_escape(const uint8_t **at) {
    uint32_t letter = *(*at)++;
    for (const char *pair = "b\bf\fn\nr\rt\t"; *pair != 0; pair += 2) {
        if ((uint8_t)pair[0] == letter) {
            return (uint8_t)pair[1];
        }
    }
    if (letter != 'u' && letter != 'x') {
        return letter == '"' || letter == '\'' || letter == '/' || letter == '\\' ? letter
                                                                                  : NO_CHARACTER;
    }
    uint32_t code = 0;
    for (int left = letter == 'u' ? 4 : 2; left > 0; left--, (*at)++) {
        uint32_t digit = (uint32_t) * *at - '0';
        if (digit >= 10) {
            digit = (**at | 0x20u) - 'a';
            if (digit >= 6) {
                return NO_CHARACTER;
            }
            digit += 10;
        }
        code = code << 4 | digit;
    }
    return code;
}

/* Takes an escape, or the two of a surrogate pair, and returns its code point or NO_CHARACTER. */
static uint32_t take_escaped_character(const uint8_t **at) {
    uint32_t code = take_escape(at);
    uint32_t high = code - HIGH_SURROGATES;
    if (high >= 2 * SURROGATE_COUNT) {
        return code;
    }
    if (high >= SURROGATE_COUNT || *(*at)++ != '\\') {
        return NO_CHARACTER;
    }
    uint32_t low = take_escape(at) - LOW_SURROGATES;
    return low < SURROGATE_COUNT ? 0x10000 + high * SURROGATE_COUNT + low : NO_CHARACTER;
}

/* Writes all but the last byte of a character over 0x7F, and returns that byte. */
static uint32_t put_utf8_start(tkm_text_writer *writer, uint32_t code) {
    uint32_t following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    uint32_t byte = 0x780u >> following | code >> 6 * following; /* low byte: 0xC0, 0xE0 or 0xF0 */
    while (following-- > 0) {
        put(writer, byte);
        byte = 0x80 | (code >> 6 * following & 0x3F);
    }
    return byte;
}

/* Writes all but the last byte of the JSON escape that `byte` needs, if any, and returns that. */
static uint32_t put_escape_start(tkm_text_writer *writer, uint32_t byte) {
    if (byte == '"' || byte == '\\') {
        put(writer, '\\');
    } else if (byte < ' ') {
        put_text(writer, "\\u00");
        put(writer, '0' + byte / 16);
        return byte % 16 + (byte % 16 < 10 ? '0' : 'a' - 10);
    }
    return byte;
}

void tkm_write_string(tkm_text_writer *writer, const tkm_lexeme *lexeme, bool as_json) {
    as_json = as_json && TKM_IS_BUILT(TKM_PART_JSON_TEXT);
    const char *quote = as_json ? "\"" : "";
    bool is_good = lexeme->kind >= TKM_LEXEME_RAW && lexeme->kind <= TKM_LEXEME_QUOTED;
    put_text(writer, quote);
    for (const uint8_t *at = lexeme->start; is_good && at < lexeme->end;) {
        uint32_t byte = *at++;
        if (byte == '\\' && lexeme->kind == TKM_LEXEME_QUOTED) {
            uint32_t code = take_escaped_character(&at);
            if (code == NO_CHARACTER) {
                is_good = false;
                break;
            }
            byte = code < 0x80 ? code : put_utf8_start(writer, code);
        }
        put(writer, as_json ? put_escape_start(writer, byte) : byte);
    }
    put_text(writer, quote);
    tkm_scanner_require(writer->scanner, is_good);
}

void tkm_write_json(tkm_text_writer *writer) {
    const tkm_lexeme *lexeme = &writer->scanner->lexeme;
    for (int depth = 0;; tkm_scanner_next(writer->scanner)) {
        uint8_t number[sizeof(uint64_t)];
        tkm_word word = tkm_word_of(lexeme);
        if (lexeme->kind > TKM_LEXEME_QUOTED) { /* punctuation, whose kind is its character */
            put(writer, lexeme->kind);
            uint32_t brace = lexeme->kind | ('[' ^ '{'); /* turns [ and ] into { and } */
            depth += (brace == '{') - (brace == '}');
        } else if (word != TKM_WORD_OTHER) {
            put_text(writer, words[2 * (size_t)word]);
        } else if (lexeme->kind <= TKM_LEXEME_RAW &&
                   tkm_parse_double(lexeme->start, lexeme->end, number)) {
            for (const uint8_t *at = lexeme->start; at < lexeme->end; at++) {
                put(writer, *at);
            }
        } else {
            tkm_write_string(writer, lexeme, true);
        }
        if (depth <= 0 || writer->scanner->status != TKM_OK) {
            return;
        }
    }
}

void tkm_write_json_member(tkm_text_writer *writer) {
    bool is_first = writer->length == 0;
    writer->length -= !is_first; /* the closing brace */
    put(writer, is_first ? '{' : ',');
    tkm_write_string(writer, &writer->scanner->key, true);
    put(writer, ':');
    tkm_write_json(writer);
    put(writer, '}');
}
