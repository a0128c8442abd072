#include "call_scanner.h"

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

uint32_t tkm_scanner_peek(const tkm_scanner *scanner) {
    return scanner->at < scanner->end ? *scanner->at : 0;
}

static const uint8_t *format_text(const tkm_scanner *scanner, tkm_header_item item) {
    return scanner->descriptors + tkm_scanner_header(scanner, item);
}

static bool sees_one_of(const tkm_scanner *scanner, const uint8_t *set) {
    uint32_t next = tkm_scanner_peek(scanner);
    while (*set != 0 && *set != next) {
        set++;
    }
    return *set != 0;
}

void tkm_scanner_skip_space(tkm_scanner *scanner) {
    while (sees_one_of(scanner, (const uint8_t *)" \t\n\v\f\r")) {
        scanner->at++;
    }
}

static void take_until(tkm_scanner *scanner, tkm_header_item stops, tkm_lexeme *lexeme) {
    lexeme->kind = TKM_LEXEME_STRING;
    lexeme->start = scanner->at;
    while (scanner->at < scanner->end && !sees_one_of(scanner, format_text(scanner, stops))) {
        scanner->at++;
    }
    lexeme->end = scanner->at;
}

bool tkm_scanner_take(tkm_scanner *scanner, tkm_header_item layout) {
    const uint8_t *start = scanner->at;
    for (const uint8_t *code = format_text(scanner, layout); *code != 0; code++) {
        if (*code == TKM_LAYOUT_SPACE) {
            tkm_scanner_skip_space(scanner);
        } else if (*code <= TKM_LAYOUT_KEY) {
            size_t stops = (size_t)TKM_FORMAT_INDEX_STOPS + *code - TKM_LAYOUT_INDEX;
            tkm_lexeme *lexeme = *code == TKM_LAYOUT_INDEX ? &scanner->lexeme : &scanner->key;
            take_until(scanner, (tkm_header_item)stops, lexeme);
        } else if (tkm_scanner_peek(scanner) == *code) {
            scanner->at++;
        } else {
            scanner->at = start;
            return false;
        }
    }
    return true;
}

void tkm_scanner_expect(tkm_scanner *scanner, tkm_header_item layout) {
    tkm_scanner_require(scanner, tkm_scanner_take(scanner, layout));
}

void tkm_scanner_take_through(tkm_scanner *scanner, tkm_header_item layout, tkm_lexeme_kind kind) {
    scanner->lexeme.kind = kind;
    scanner->lexeme.start = scanner->lexeme.end = scanner->at;
    while (!tkm_scanner_take(scanner, layout)) {
        if (scanner->at == scanner->end) {
            tkm_scanner_fail(scanner, TKM_ERR_CALL);
            return;
        }
        scanner->lexeme.end = ++scanner->at;
    }
}

/* A quote that a letter follows is an apostrophe, which some templates do not escape. */
static void take_quoted(tkm_scanner *scanner, uint32_t quote) {
    const uint8_t *start = ++scanner->at;
    for (bool is_escaped = false; scanner->at < scanner->end;) {
        uint32_t byte = *scanner->at++;
        if (byte == quote && !is_escaped && (tkm_scanner_peek(scanner) | 0x20) - 'a' >= 26) {
            scanner->lexeme = (tkm_lexeme){start, scanner->at - 1, TKM_LEXEME_QUOTED};
            return;
        }
        is_escaped = byte == '\\' && !is_escaped;
    }
    tkm_scanner_fail(scanner, TKM_ERR_CALL);
}

/* Text with no quotes is a key if a colon follows, and otherwise a word. */
static void take_bare(tkm_scanner *scanner) {
    tkm_lexeme *lexeme = &scanner->lexeme;
    take_until(scanner, TKM_FORMAT_WORD_STOPS, lexeme);
    while (lexeme->end > lexeme->start && lexeme->end[-1] <= ' ') {
        lexeme->end--;
    }
    if (tkm_scanner_peek(scanner) != ':') {
        lexeme->kind = TKM_LEXEME_WORD;
    }
}

uint32_t tkm_scanner_next(tkm_scanner *scanner) {
    tkm_scanner_skip_space(scanner);
    uint32_t first = tkm_scanner_peek(scanner);
    if (tkm_scanner_take(scanner, TKM_FORMAT_DELIMITER)) {
        tkm_scanner_take_through(scanner, TKM_FORMAT_DELIMITER, TKM_LEXEME_STRING);
    } else if ((first == '"' || first == '\'') &&
               tkm_scanner_header(scanner, TKM_FORMAT_HAS_QUOTES)) {
        take_quoted(scanner, first);
    } else if (sees_one_of(scanner, (const uint8_t *)"[]{},:")) {
        scanner->lexeme.kind = first;
        scanner->at++;
    } else {
        take_bare(scanner);
    }
    return scanner->lexeme.kind;
}
