/* Decodes the strings of a call, and writes its untyped values as JSON. */
#ifndef TKM_CALL_TEXT_H
#define TKM_CALL_TEXT_H

#include "call_scanner.h"

/* `length` counts on past `capacity`, so that it need be checked only once, at the end. */
typedef struct {
    tkm_scanner *scanner;
    uint8_t *text;
    size_t length, capacity;
} tkm_text_writer;

typedef enum {
    TKM_WORD_NULL,
    TKM_WORD_TRUE,
    TKM_WORD_FALSE,
    TKM_WORD_OTHER
} tkm_word;

/* Which word a lexeme is, in the spelling of JSON or of Python. */
tkm_word tkm_word_of(const tkm_lexeme *lexeme);

/* Writes the UTF-8 that a string stands for; `as_json` adds quotes, and the escapes that JSON
 * needs. Fails for a lexeme that is no string, or a malformed escape. */
void tkm_write_string(tkm_text_writer *writer, const tkm_lexeme *lexeme, bool as_json);

/* Takes the value that starts with the scanner's lexeme, and writes it as JSON with no spaces. */
void tkm_write_json(tkm_text_writer *writer);

/* The same, but adds it under the scanner's key to the writer's JSON object, or starts one. */
void tkm_write_json_member(tkm_text_writer *writer);

#endif
