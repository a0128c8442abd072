/* The tables that describe a call format and the structs of a tool list. See docs/formats.md.
 *
 * They are 16-bit items: a header, then a row for each field, then the texts. */
#ifndef TKM_DESCRIPTORS_H
#define TKM_DESCRIPTORS_H

#include "../base/base.h"
#include "call_parts.h"
#include "tokmote/call.h"

/* The header. Each item before TKM_FORMAT_TEXTS is the offset of a text that ends with a NUL. */
typedef enum {
    /* Layouts, in which the bytes of tkm_layout_code stand for what varies. One that a format lacks
     * is the byte 0xFF, which no call holds. */
    TKM_FORMAT_DECLINE, /* says that no tool fits */
    TKM_FORMAT_OPENER,  /* shows that the calls begin */
    TKM_FORMAT_OTHER_OPENER,
    TKM_FORMAT_START, /* before the first call */
    TKM_FORMAT_BETWEEN,
    TKM_FORMAT_END,
    TKM_FORMAT_WRAPPER_START, /* around a call, but may be left out */
    TKM_FORMAT_WRAPPER_END,
    TKM_FORMAT_HEAD, /* of a call: up to its arguments */
    TKM_FORMAT_TAIL,
    TKM_FORMAT_ARGUMENT_START, /* up to a value, unless the arguments are one object */
    TKM_FORMAT_ARGUMENT_BETWEEN,
    TKM_FORMAT_RAW_END, /* ends an argument, where a string has no quotes */
    TKM_FORMAT_VERBATIM_START,
    TKM_FORMAT_VERBATIM_END,
    TKM_FORMAT_DELIMITER, /* on both sides of a string that has no escapes */

    /* Sets of bytes. */
    TKM_FORMAT_WORD_STOPS,  /* these end a number, a word, or a key with no quotes */
    TKM_FORMAT_INDEX_STOPS, /* these three end a layout's fields, in the order of their codes */
    TKM_FORMAT_NAME_STOPS,
    TKM_FORMAT_KEY_STOPS,
    TKM_FORMAT_TEXTS,

    TKM_FORMAT_IS_BARE = TKM_FORMAT_TEXTS, /* a call can only be the first thing in the text */
    TKM_FORMAT_HAS_QUOTES,
    TKM_FORMAT_ARGUMENTS, /* a tkm_argument_style */
    TKM_HEADER_PARTS,     /* those of call_parts.h that are needed */
    TKM_HEADER_MAX_CALLS,
    TKM_HEADER_FIELD_COUNT,
    TKM_HEADER_ITEMS
} tkm_header_item;

typedef enum {
    TKM_LAYOUT_SPACE = 1, /* any amount of white space */
    TKM_LAYOUT_INDEX,     /* a call's number, which is skipped */
    TKM_LAYOUT_NAME,
    TKM_LAYOUT_KEY
} tkm_layout_code;

typedef enum {
    TKM_ARGUMENTS_OBJECT,
    TKM_ARGUMENTS_KEYWORDS, /* as in a Python call */
    TKM_ARGUMENTS_TAGS
} tkm_argument_style;

/* The row of a field: a member of a struct, the item of an array, or the name of an enum's value.
 * The first row is a whole call: an enum whose children are the tools' structs. */
typedef enum {
    TKM_FIELD_KIND,
    TKM_FIELD_NAME,         /* the offset of a byte with its size, and then its bytes */
    TKM_FIELD_DEFAULT,      /* the offset of the first bytes of the value when it is absent... */
    TKM_FIELD_DEFAULT_SIZE, /* ...after which it has zeros */
    TKM_FIELD_OFFSET,       /* of the value in its parent */
    TKM_FIELD_SIZE,         /* of the value */
    TKM_FIELD_HAS_FLAG,     /* the offset in its parent of a bool, or TKM_NO_FLAG */
    TKM_FIELD_NULL_FLAG,
    TKM_FIELD_CHILDREN, /* the row of the first child; the others follow it */
    TKM_FIELD_COUNT,    /* of children. An array has one child, and this is its capacity. */
    TKM_FIELD_COLUMNS
} tkm_field_column;

typedef enum {
    TKM_KIND_BOOL,
    TKM_KIND_UNSIGNED,
    TKM_KIND_SIGNED,
    TKM_KIND_DOUBLE,
    TKM_KIND_ENUM,
    TKM_KIND_STRING, /* a 16-bit length, the bytes, and room for a NUL */
    TKM_KIND_JSON,   /* the same, with the value's JSON text */
    TKM_KIND_EXTRA,  /* the same, with an object of all the keys that no earlier member has */
    TKM_KIND_ARRAY,  /* a 16-bit count, and the items */
    TKM_KIND_STRUCT,
    TKM_KINDS
} tkm_field_kind;

#define TKM_NO_FLAG        0xFFFFu
#define TKM_HEADER_SIZE    (TKM_HEADER_ITEMS * sizeof(uint16_t))
#define TKM_FIELD_ROW_SIZE (TKM_FIELD_COLUMNS * sizeof(uint16_t))
#define TKM_LENGTH_SIZE    sizeof(uint16_t)

typedef struct {
    const uint8_t *row;
} tkm_field;

TKM_INLINE size_t tkm_field_get(tkm_field field, tkm_field_column column) {
    return tkm_half_at(field.row, column);
}

TKM_INLINE tkm_field tkm_field_at(const uint8_t *descriptors, size_t row) {
    return (tkm_field){descriptors + TKM_HEADER_SIZE + row * TKM_FIELD_ROW_SIZE};
}

TKM_INLINE tkm_field tkm_call_field(const uint8_t *descriptors) {
    return tkm_field_at(descriptors, 0);
}

TKM_INLINE tkm_field tkm_field_child(const uint8_t *descriptors, tkm_field parent, size_t index) {
    return tkm_field_at(descriptors, tkm_field_get(parent, TKM_FIELD_CHILDREN) + index);
}

#endif
