#include "call_scanner.h"

#define SET(characters) ((tkm_bytes){(const uint8_t *)(characters), sizeof(characters) - 1})

#define HIGH_SURROGATES 0xD800u
#define LOW_SURROGATES  0xDC00u
#define SURROGATE_COUNT 0x400u /* of each kind */
#define NO_CHARACTER    0xFFFFFFFFu

/* The position of `byte` in `set`, or else the set's size. */
static size_t find(tkm_bytes set, uint8_t byte) {
    size_t index = 0;
    while (index < set.size && set.data[index] != byte) {
        index++;
    }
    return index;
}

static tkm_bytes format_text(const tkm_scanner *scanner, tkm_header_item item) {
    return tkm_descriptor_text(scanner->descriptors, tkm_half_at(scanner->descriptors, item));
}

static bool sees_one_of(const tkm_scanner *scanner, tkm_bytes set) {
    return scanner->at < scanner->end && find(set, *scanner->at) < set.size;
}

static void set_lexeme(tkm_lexeme *lexeme, const uint8_t *start, const uint8_t *end,
                       uint32_t kind) {
    *lexeme = (tkm_lexeme){{start, (size_t)(end - start)}, kind};
}

void tkm_scanner_fail(tkm_scanner *scanner, tkm_status status) {
    if (scanner->status == TKM_OK) {
        scanner->status = status;
    }
    scanner->at = scanner->end;
}

void tkm_scanner_require(tkm_scanner *scanner, bool condition) {
    if (!condition) {
        tkm_scanner_fail(scanner, TKM_ERR_CALL);
    }
}

bool tkm_scanner_format_has(const tkm_scanner *scanner, tkm_header_item text) {
    return format_text(scanner, text).size > 0;
}

static void skip_all(tkm_scanner *scanner, tkm_bytes set) {
    while (sees_one_of(scanner, set)) {
        scanner->at++;
    }
}

void tkm_scanner_skip_space(tkm_scanner *scanner) {
    skip_all(scanner, SET(" \t\n\v\f\r"));
}

static void take_until(tkm_scanner *scanner, tkm_header_item stops, tkm_lexeme *lexeme) {
    const uint8_t *start = scanner->at;
    while (scanner->at < scanner->end && !sees_one_of(scanner, format_text(scanner, stops))) {
        scanner->at++;
    }
    set_lexeme(lexeme, start, scanner->at, TKM_LEXEME_STRING);
}

bool tkm_scanner_take(tkm_scanner *scanner, tkm_header_item layout) {
    const uint8_t *start = scanner->at;
    tkm_bytes codes = format_text(scanner, layout);
    for (size_t i = 0; i < codes.size; i++) {
        uint8_t code = codes.data[i];
        if (code == TKM_LAYOUT_SPACE) {
            tkm_scanner_skip_space(scanner);
        } else if (code == TKM_LAYOUT_INDEX) {
            skip_all(scanner, SET("0123456789"));
        } else if (code == TKM_LAYOUT_NAME || code == TKM_LAYOUT_KEY) {
            bool is_key = code == TKM_LAYOUT_KEY;
            take_until(scanner, is_key ? TKM_FORMAT_KEY_STOPS : TKM_FORMAT_NAME_STOPS,
                       &scanner->key);
        } else if (scanner->at < scanner->end && *scanner->at == code) {
            scanner->at++;
        } else {
            scanner->at = start;
            return false;
        }
    }
    return codes.size > 0;
}

void tkm_scanner_expect(tkm_scanner *scanner, tkm_header_item layout) {
    tkm_scanner_require(scanner, tkm_scanner_take(scanner, layout) ||
                                     !tkm_scanner_format_has(scanner, layout));
}

void tkm_scanner_take_through(tkm_scanner *scanner, tkm_header_item layout, uint32_t kind) {
    for (const uint8_t *start = scanner->at;; scanner->at++) {
        set_lexeme(&scanner->lexeme, start, scanner->at, kind);
        if (tkm_scanner_take(scanner, layout)) {
            return;
        }
        if (scanner->at == scanner->end) {
            tkm_scanner_fail(scanner, TKM_ERR_CALL);
            return;
        }
    }
}

static bool is_letter(uint8_t byte) {
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

/* A quote that a letter follows is an apostrophe, which some templates do not escape. */
static void take_quoted(tkm_scanner *scanner) {
    uint8_t quote = *scanner->at++;
    for (const uint8_t *at = scanner->at; at < scanner->end; at++) {
        bool is_last = at + 1 == scanner->end;
        if (*at == quote && (is_last || !is_letter(at[1]))) {
            set_lexeme(&scanner->lexeme, scanner->at, at, TKM_LEXEME_STRING | TKM_LEXEME_ESCAPED);
            scanner->at = at + 1;
            return;
        }
        at += *at == '\\' && !is_last;
    }
    tkm_scanner_fail(scanner, TKM_ERR_CALL);
}

/* Text with no quotes is a key if a colon follows, and otherwise a word. */
static void take_bare(tkm_scanner *scanner) {
    tkm_lexeme *lexeme = &scanner->lexeme;
    take_until(scanner, TKM_FORMAT_WORD_STOPS, lexeme);
    while (lexeme->text.size > 0 && lexeme->text.data[lexeme->text.size - 1] <= ' ') {
        lexeme->text.size--;
    }
    lexeme->kind = sees_one_of(scanner, SET(":")) ? TKM_LEXEME_STRING : TKM_LEXEME_WORD;
    tkm_scanner_require(scanner, lexeme->text.size > 0);
}

uint32_t tkm_scanner_next(tkm_scanner *scanner) {
    tkm_scanner_skip_space(scanner);
    if (tkm_scanner_take(scanner, TKM_FORMAT_DELIMITER)) {
        tkm_scanner_take_through(scanner, TKM_FORMAT_DELIMITER, TKM_LEXEME_STRING);
    } else if (sees_one_of(scanner, SET("[]{},:"))) {
        scanner->lexeme.kind = *scanner->at++;
    } else if (sees_one_of(scanner, format_text(scanner, TKM_FORMAT_QUOTES))) {
        take_quoted(scanner);
    } else {
        take_bare(scanner);
    }
    return scanner->lexeme.kind;
}

/* Gives 0 once the text has run out, which is part of no escape. */
static uint8_t take_byte(tkm_bytes *text) {
    if (text->size == 0) {
        return 0;
    }
    text->size--;
    return *text->data++;
}

/* What follows a backslash, as a code point or one half of a surrogate pair. */
static uint32_t take_escape(tkm_bytes *text) {
    static const uint8_t meanings[] = "\b\f\n\r\t\\/\"'";
    uint8_t letter = take_byte(text);
    if (letter != 'u' && letter != 'x') {
        size_t index = find(SET("bfnrt\\/\"'"), letter);
        return meanings[index] != 0 ? meanings[index] : NO_CHARACTER;
    }
    uint32_t code = 0;
    for (int left = letter == 'u' ? 4 : 2; left > 0; left--) {
        uint8_t byte = take_byte(text);
        size_t digit = find(SET("0123456789abcdef"), is_letter(byte) ? byte | 0x20 : byte);
        if (digit == 16) {
            return NO_CHARACTER;
        }
        code = code << 4 | (uint32_t)digit;
    }
    return code;
}

static size_t write_utf8(uint32_t code, uint8_t *bytes) {
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = size - 1; i > 0; i--) {
        bytes[i] = (uint8_t)(0x80 | (code & 0x3F));
        code >>= 6;
    }
    bytes[0] = (uint8_t)(size == 1 ? code : code | 0xF00u >> size);
    return size;
}

size_t tkm_scanner_unescape(tkm_scanner *scanner, tkm_lexeme *lexeme,
                            uint8_t bytes[TKM_CHARACTER_SIZE]) {
    tkm_bytes *text = &lexeme->text;
    bytes[0] = take_byte(text);
    if (bytes[0] != '\\' || !(lexeme->kind & TKM_LEXEME_ESCAPED)) {
        return 1;
    }
    uint32_t code = take_escape(text);
    uint32_t high = code - HIGH_SURROGATES;
    if (high < 2 * SURROGATE_COUNT) {
        uint32_t low = (take_byte(text) == '\\' ? take_escape(text) : 0) - LOW_SURROGATES;
        bool is_pair = high < SURROGATE_COUNT && low < SURROGATE_COUNT;
        code = is_pair ? 0x10000 + high * SURROGATE_COUNT + low : NO_CHARACTER;
    }
    tkm_scanner_require(scanner, code != NO_CHARACTER);
    return write_utf8(code, bytes);
}
