/* Cuts the text of a call into lexemes, by the layouts and sets of its format. */
#ifndef TKM_CALL_SCANNER_H
#define TKM_CALL_SCANNER_H

#include "descriptors.h"

/* A set of bits, or else one of the characters [ ] { } , : which has none of them. */
typedef enum {
    TKM_LEXEME_WORD = 0x100,   /* may be read as a number, a truth value or null */
    TKM_LEXEME_STRING = 0x200, /* may be read as a string. A raw argument may be either. */
    TKM_LEXEME_ESCAPED = 0x400
} tkm_lexeme_bits;

typedef struct {
    tkm_bytes text; /* without any quotes */
    uint32_t kind;
} tkm_lexeme;

/* The first failure is kept, and uses up the text, so that every loop over the text ends. */
typedef struct {
    const uint8_t *descriptors;
    const uint8_t *at, *end;
    tkm_status status;
    tkm_lexeme lexeme; /* the last that was taken */
    tkm_lexeme key;    /* the last name of a tool or a member */
} tkm_scanner;

void tkm_scanner_fail(tkm_scanner *scanner, tkm_status status);

/* Fails with TKM_ERR_CALL unless `condition` holds. */
void tkm_scanner_require(tkm_scanner *scanner, bool condition);

bool tkm_scanner_format_has(const tkm_scanner *scanner, tkm_header_item text);

/* Takes a layout's text if it comes next, and says whether it did. A name or key in it goes to
 * scanner->key. An empty layout is never found. */
bool tkm_scanner_take(tkm_scanner *scanner, tkm_header_item layout);

/* The same, but fails if the format has this layout and it does not come next. */
void tkm_scanner_expect(tkm_scanner *scanner, tkm_header_item layout);

void tkm_scanner_skip_space(tkm_scanner *scanner);

/* Makes the text before a layout the lexeme, and takes both. */
void tkm_scanner_take_through(tkm_scanner *scanner, tkm_header_item layout, uint32_t kind);

/* Takes the next lexeme of a value, and returns its kind. */
uint32_t tkm_scanner_next(tkm_scanner *scanner);

#define TKM_CHARACTER_SIZE 4u

/* Takes one byte or one escape from a lexeme that is not empty. Writes what it stands for, and
 * returns how many bytes that is. A malformed escape fails. */
size_t tkm_scanner_unescape(tkm_scanner *scanner, tkm_lexeme *lexeme,
                            uint8_t bytes[TKM_CHARACTER_SIZE]);

#endif
