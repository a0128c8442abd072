#include "call_values.h"

#include "call_text.h"
#include "numerals.h"

/* A struct or an array whose closing bracket is still to come. */
typedef struct {
    tkm_field field;
    uint8_t *value;
} container;

size_t tkm_call_find_child(tkm_scanner *scanner, tkm_field parent) {
    uint8_t key[UINT8_MAX];
    tkm_text_writer writer = {scanner, key, 0, sizeof key};
    tkm_write_string(&writer, &scanner->key, false);
    for (size_t i = 0; i < tkm_field_get(parent, TKM_FIELD_COUNT); i++) {
        tkm_field child = tkm_field_child(scanner->descriptors, parent, i);
        const uint8_t *name = scanner->descriptors + tkm_field_get(child, TKM_FIELD_NAME);
        if (tkm_field_get(child, TKM_FIELD_KIND) == TKM_KIND_EXTRA ||
            (name[0] == writer.length && memcmp(name + 1, key, name[0]) == 0)) {
            return i;
        }
    }
    tkm_scanner_fail(scanner, TKM_ERR_CALL);
    return 0;
}

void tkm_call_put_number(uint8_t *value, size_t size, size_t number) {
    value[0] = (uint8_t)number;
    if (size > 1) {
        value[1] = (uint8_t)(number >> 8);
    }
}

static size_t length_of(const uint8_t *value) {
    return value[0] | (size_t)value[1] << 8;
}

/* Reads a string or JSON text into its member. That starts as zeros and its last byte is never
 * written, so a NUL always follows. */
static void read_text(tkm_scanner *scanner, size_t kind, uint8_t *value, size_t size) {
    tkm_text_writer writer = {scanner, value + TKM_LENGTH_SIZE, length_of(value),
                              size - TKM_LENGTH_SIZE - 1};
    if (kind == TKM_KIND_STRING || !TKM_IS_BUILT(TKM_PART_JSON_TEXT)) {
        tkm_write_string(&writer, &scanner->lexeme, false);
    } else if (kind == TKM_KIND_JSON) {
        tkm_write_json(&writer);
    } else {
        tkm_write_json_member(&writer);
    }
    if (writer.length > writer.capacity) {
        tkm_scanner_fail(scanner, TKM_ERR_SPACE);
    }
    tkm_call_put_number(value, TKM_LENGTH_SIZE, writer.length);
}

static bool read_word(const tkm_lexeme *lexeme, size_t kind, uint8_t *value, size_t size) {
    if (lexeme->kind > TKM_LEXEME_RAW) {
        return false;
    }
    if (kind == TKM_KIND_BOOL) {
        tkm_word word = tkm_word_of(lexeme);
        value[0] = word == TKM_WORD_TRUE;
        return word == TKM_WORD_TRUE || word == TKM_WORD_FALSE;
    }
    if (kind == TKM_KIND_DOUBLE && TKM_IS_BUILT(TKM_PART_DOUBLES)) {
        return tkm_parse_double(lexeme->start, lexeme->end, value);
    }
    return tkm_parse_integer(lexeme->start, lexeme->end, kind == TKM_KIND_SIGNED, value, size);
}

static void set_flag(tkm_field field, tkm_field_column flag, uint8_t *parent, bool on) {
    if (tkm_field_get(field, flag) != TKM_NO_FLAG) {
        parent[tkm_field_get(field, flag)] = on;
    }
}

void tkm_call_fill_defaults(const tkm_scanner *scanner, tkm_field field, uint8_t *value) {
    for (size_t i = 0; i < tkm_field_get(field, TKM_FIELD_COUNT); i++) {
        tkm_field member = tkm_field_child(scanner->descriptors, field, i);
        memcpy(value + tkm_field_get(member, TKM_FIELD_OFFSET),
               scanner->descriptors + tkm_field_get(member, TKM_FIELD_DEFAULT),
               tkm_field_get(member, TKM_FIELD_DEFAULT_SIZE));
    }
}

/* Reads a value, or only the opening bracket of a struct or array. Returns true for those. */
static bool start_value(tkm_scanner *scanner, tkm_field field, uint8_t *parent) {
    size_t kind = tkm_field_get(field, TKM_FIELD_KIND);
    size_t size = tkm_field_get(field, TKM_FIELD_SIZE);
    uint8_t *value = parent + tkm_field_get(field, TKM_FIELD_OFFSET);
    if (kind != TKM_KIND_EXTRA) {
        memset(value, 0, size);
    }
    bool is_nullable = tkm_field_get(field, TKM_FIELD_NULL_FLAG) != TKM_NO_FLAG;
    bool is_null = is_nullable && tkm_word_of(&scanner->lexeme) == TKM_WORD_NULL;
    /* A required member has has_x for both flags, so has_x is written last. */
    set_flag(field, TKM_FIELD_NULL_FLAG, parent, is_null);
    set_flag(field, TKM_FIELD_HAS_FLAG, parent, !is_null);
    if (is_null) {
        return false;
    }
    if (kind < TKM_KIND_ENUM) {
        tkm_scanner_require(scanner, read_word(&scanner->lexeme, kind, value, size));
    } else if (kind == TKM_KIND_ENUM) {
        scanner->key = scanner->lexeme;
        tkm_call_put_number(value, size, tkm_call_find_child(scanner, field));
    } else if (kind < TKM_KIND_ARRAY) {
        read_text(scanner, kind, value, size);
    } else if (kind == TKM_KIND_ARRAY) {
        tkm_scanner_require(scanner, scanner->lexeme.kind == '[');
    } else {
        tkm_scanner_require(scanner, scanner->lexeme.kind == '{');
        tkm_call_fill_defaults(scanner, field, value);
    }
    return kind >= TKM_KIND_ARRAY;
}

/* Moves to the first lexeme of the next item or member of `*place`, which becomes the field of
 * that and the parent to read it into. */
static void enter_child(tkm_scanner *scanner, container *place) {
    size_t index = 0;
    if (tkm_field_get(place->field, TKM_FIELD_KIND) == TKM_KIND_ARRAY) {
        size_t count = length_of(place->value);
        if (count >= tkm_field_get(place->field, TKM_FIELD_COUNT)) {
            tkm_scanner_fail(scanner, TKM_ERR_SPACE);
            return;
        }
        tkm_call_put_number(place->value, TKM_LENGTH_SIZE, count + 1);
        tkm_field item = tkm_field_child(scanner->descriptors, place->field, 0);
        place->value += count * tkm_field_get(item, TKM_FIELD_SIZE);
    } else {
        scanner->key = scanner->lexeme;
        index = tkm_call_find_child(scanner, place->field);
        tkm_scanner_require(scanner, tkm_scanner_next(scanner) == ':');
        tkm_scanner_next(scanner);
    }
    place->field = tkm_field_child(scanner->descriptors, place->field, index);
}

static uint32_t closing_bracket(tkm_field field) {
    return tkm_field_get(field, TKM_FIELD_KIND) == TKM_KIND_ARRAY ? ']' : '}';
}

void tkm_call_read_value(tkm_scanner *scanner, tkm_field field, uint8_t *parent) {
    container open[TKM_CALL_DEPTH];
    size_t depth = 0;
    container place = {field, parent};
    while (scanner->status == TKM_OK) {
        bool is_first = start_value(scanner, place.field, place.value);
        if (is_first && depth == TKM_CALL_DEPTH) {
            tkm_scanner_fail(scanner, TKM_ERR_SPACE);
            return;
        }
        if (is_first) {
            place.value += tkm_field_get(place.field, TKM_FIELD_OFFSET);
            open[depth++] = place;
        }
        while (depth > 0 && tkm_scanner_next(scanner) == closing_bracket(open[depth - 1].field) &&
               scanner->status == TKM_OK) {
            depth--;
            is_first = false;
        }
        if (depth == 0) {
            return;
        }
        if (!is_first) {
            tkm_scanner_require(scanner, scanner->lexeme.kind == ',');
            tkm_scanner_next(scanner);
        }
        place = open[depth - 1];
        enter_child(scanner, &place);
    }
}
