/* Stores the values of a call in the members that their fields describe. */
#ifndef TKM_CALL_VALUES_H
#define TKM_CALL_VALUES_H

#include "call_scanner.h"

/* How deep structs and arrays nest, counting a tool's own struct. The host keeps to this. */
#define TKM_CALL_DEPTH 8u

/* Finds the child of `parent` that scanner->key names, and returns its number. If there is none it
 * fails, and the number must not be used. */
size_t tkm_call_find_child(tkm_scanner *scanner, tkm_field parent);

/* Writes an enum's number, or a length or count, in one byte or two. */
void tkm_call_put_number(uint8_t *value, size_t size, size_t number);

/* Gives each member of a zeroed struct its default. */
void tkm_call_fill_defaults(const tkm_scanner *scanner, tkm_field field, uint8_t *value);

/* Reads the value that starts with scanner->lexeme into its place in `parent`. */
void tkm_call_read_value(tkm_scanner *scanner, tkm_field field, uint8_t *parent);

#endif
