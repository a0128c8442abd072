/* Cuts the text of a call into lexemes, by the layouts and sets of its format. */
#ifndef TKM_CALL_SCANNER_H
#define TKM_CALL_SCANNER_H

#include "descriptors.h"

/* Each of the characters [ ] { } , : is also a kind, of its own. */
typedef enum {
    TKM_LEXEME_WORD,   /* a number, a truth value or null */
    TKM_LEXEME_RAW,    /* an argument between tags: a word or a string, as its member needs */
    TKM_LEXEME_STRING, /* with no escapes */
    TKM_LEXEME_QUOTED  /* with escapes. Its quote stands at `end`, and no backslash escapes that. */
} tkm_lexeme_kind;

typedef struct {
    const uint8_t *start, *end; /* without any quotes */
    uint32_t kind;
} tkm_lexeme;

/* A failure uses up the text, so that every loop over the text ends. */
typedef struct {
    tkm_lexeme lexeme; /* the last that was taken */
    tkm_lexeme key;    /* the last name of a tool or a member */
    const uint8_t *at, *end;
    const uint8_t *descriptors;
    tkm_status status; /* of the first failure */
} tkm_scanner;

TKM_INLINE size_t tkm_scanner_header(const tkm_scanner *scanner, tkm_header_item item) {
    return tkm_half_at(scanner->descriptors, item);
}

void tkm_scanner_fail(tkm_scanner *scanner, tkm_status status);

/* Fails with TKM_ERR_CALL unless `condition` holds. */
void tkm_scanner_require(tkm_scanner *scanner, bool condition);

/* The next byte, or 0 at the end. */
uint32_t tkm_scanner_peek(const tkm_scanner *scanner);

void tkm_scanner_skip_space(tkm_scanner *scanner);

/* Takes a layout's text if it comes next, and says whether it did. A name or key in it goes to
 * scanner->key. */
bool tkm_scanner_take(tkm_scanner *scanner, tkm_header_item layout);

/* The same, but fails if it does not come next. */
void tkm_scanner_expect(tkm_scanner *scanner, tkm_header_item layout);

/* Makes the text before a layout the lexeme, and takes both. */
void tkm_scanner_take_through(tkm_scanner *scanner, tkm_header_item layout, tkm_lexeme_kind kind);

/* Takes the next lexeme of a value, and returns its kind. */
uint32_t tkm_scanner_next(tkm_scanner *scanner);

#endif
