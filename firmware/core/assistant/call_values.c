#include "call_values.h"

#include "numerals.h"

typedef enum {
    WORD_FALSE,
    WORD_TRUE,
    WORD_NULL,
    WORD_OTHER
} word;

/* Each word as JSON spells it, and then as Python does. */
static const struct {
    uint8_t text[5];
    uint8_t size;
} words[2 * WORD_OTHER] = {
    {{'f', 'a', 'l', 's', 'e'}, 5}, {"true", 4}, {"null", 4},
    {{'F', 'a', 'l', 's', 'e'}, 5}, {"True", 4}, {"None", 4},
};

/* Fills a string member. `length` counts on past `capacity`, so it is checked once, at the end. */
typedef struct {
    uint8_t *text;
    size_t length, capacity;
} text_writer;

/* A struct or an array whose closing bracket is still to come. */
typedef struct {
    tkm_field field;
    uint8_t *value;
} container;

static bool equals(tkm_scanner *scanner, const tkm_lexeme *lexeme, tkm_bytes wanted) {
    tkm_lexeme rest = *lexeme;
    size_t matched = 0;
    while (rest.text.size > 0) {
        uint8_t bytes[TKM_CHARACTER_SIZE];
        size_t size = tkm_scanner_unescape(scanner, &rest, bytes);
        if (size > wanted.size - matched || memcmp(bytes, wanted.data + matched, size) != 0) {
            return false;
        }
        matched += size;
    }
    return matched == wanted.size;
}

static word which_word(tkm_scanner *scanner) {
    for (size_t i = 0; (scanner->lexeme.kind & TKM_LEXEME_WORD) && i < 2 * (size_t)WORD_OTHER;
         i++) {
        if (equals(scanner, &scanner->lexeme, (tkm_bytes){words[i].text, words[i].size})) {
            return (word)(i < WORD_OTHER ? i : i - WORD_OTHER);
        }
    }
    return WORD_OTHER;
}

size_t tkm_call_find_child(tkm_scanner *scanner, tkm_field parent) {
    size_t count =
        scanner->key.kind & TKM_LEXEME_STRING ? tkm_field_get(parent, TKM_FIELD_COUNT) : 0;
    for (size_t i = 0; i < count; i++) {
        tkm_field child = tkm_field_child(scanner->descriptors, parent, i);
        size_t name = tkm_field_get(child, TKM_FIELD_NAME);
        if (tkm_field_get(child, TKM_FIELD_KIND) == TKM_KIND_EXTRA ||
            equals(scanner, &scanner->key, tkm_descriptor_text(scanner->descriptors, name))) {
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

static void put(text_writer *writer, uint32_t byte) {
    if (writer->length < writer->capacity) {
        writer->text[writer->length] = (uint8_t)byte;
    }
    writer->length++;
}

static void put_all(text_writer *writer, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        put(writer, bytes[i]);
    }
}

/* Puts what a string stands for; `as_json` adds quotes, and the escapes that JSON needs. */
static void put_string(tkm_scanner *scanner, text_writer *writer, const tkm_lexeme *lexeme,
                       bool as_json) {
    tkm_lexeme rest = *lexeme;
    tkm_scanner_require(scanner, (rest.kind & TKM_LEXEME_STRING) != 0);
    put_all(writer, (const uint8_t *)"\"", as_json);
    while (rest.text.size > 0) {
        uint8_t bytes[TKM_CHARACTER_SIZE];
        size_t size = tkm_scanner_unescape(scanner, &rest, bytes);
        if (as_json && bytes[0] < ' ') {
            put_all(writer, (const uint8_t *)"\\u00", 4);
            put(writer, '0' + bytes[0] / 16u);
            bytes[0] = (uint8_t) "0123456789abcdef"[bytes[0] % 16];
        } else if (as_json && (bytes[0] == '"' || bytes[0] == '\\')) {
            put(writer, '\\');
        }
        put_all(writer, bytes, size);
    }
    put_all(writer, (const uint8_t *)"\"", as_json);
}

/* Puts a whole value as JSON with no spaces, whatever style it was written in. */
static void put_json(tkm_scanner *scanner, text_writer *writer) {
    const tkm_lexeme *lexeme = &scanner->lexeme;
    for (int depth = 0;; tkm_scanner_next(scanner)) {
        uint8_t number[sizeof(uint64_t)];
        word known = which_word(scanner);
        if (lexeme->kind < TKM_LEXEME_WORD) {
            put(writer, lexeme->kind);
            depth += lexeme->kind == '[' || lexeme->kind == '{';
            depth -= lexeme->kind == ']' || lexeme->kind == '}';
        } else if (known != WORD_OTHER) {
            put_all(writer, words[known].text, words[known].size);
        } else if ((lexeme->kind & TKM_LEXEME_WORD) && tkm_parse_double(lexeme->text, number)) {
            put_all(writer, lexeme->text.data, lexeme->text.size);
        } else {
            put_string(scanner, writer, lexeme, true);
        }
        if (depth <= 0 || scanner->status != TKM_OK) {
            return;
        }
    }
}

/* Adds scanner->key and its value to a JSON object, or starts one. */
static void put_extra(tkm_scanner *scanner, text_writer *writer) {
    bool is_first = writer->length == 0;
    writer->length -= !is_first; /* the closing brace */
    put(writer, is_first ? '{' : ',');
    put_string(scanner, writer, &scanner->key, true);
    put(writer, ':');
    put_json(scanner, writer);
    put(writer, '}');
}

/* The NUL is there already, as the member starts as zeros and its last byte is never written. */
static void read_text(tkm_scanner *scanner, size_t kind, uint8_t *value, size_t size) {
    text_writer writer = {value + TKM_LENGTH_SIZE, length_of(value), size - TKM_LENGTH_SIZE - 1};
    if (kind == TKM_KIND_STRING) {
        put_string(scanner, &writer, &scanner->lexeme, false);
    } else if (kind == TKM_KIND_JSON) {
        put_json(scanner, &writer);
    } else {
        put_extra(scanner, &writer);
    }
    if (writer.length > writer.capacity) {
        tkm_scanner_fail(scanner, TKM_ERR_SPACE);
    }
    tkm_call_put_number(value, TKM_LENGTH_SIZE, writer.length);
}

static bool read_word(tkm_scanner *scanner, size_t kind, uint8_t *value, size_t size) {
    if (!(scanner->lexeme.kind & TKM_LEXEME_WORD)) {
        return false;
    }
    if (kind == TKM_KIND_BOOL) {
        word known = which_word(scanner);
        value[0] = known == WORD_TRUE;
        return known <= WORD_TRUE;
    }
    if (kind == TKM_KIND_DOUBLE) {
        return tkm_parse_double(scanner->lexeme.text, value);
    }
    return tkm_parse_integer(scanner->lexeme.text, kind == TKM_KIND_SIGNED, value, size);
}

static void set_flag(tkm_field field, tkm_field_column flag, uint8_t *parent, bool on) {
    if (tkm_field_get(field, flag) != TKM_NO_FLAG) {
        parent[tkm_field_get(field, flag)] = on;
    }
}

void tkm_call_fill_defaults(const tkm_scanner *scanner, tkm_field field, uint8_t *value) {
    for (size_t i = 0; i < tkm_field_get(field, TKM_FIELD_COUNT); i++) {
        tkm_field member = tkm_field_child(scanner->descriptors, field, i);
        size_t text = tkm_field_get(member, TKM_FIELD_DEFAULT);
        tkm_bytes bytes = tkm_descriptor_text(scanner->descriptors, text);
        memcpy(value + tkm_field_get(member, TKM_FIELD_OFFSET), bytes.data, bytes.size);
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
    bool is_null = is_nullable && which_word(scanner) == WORD_NULL;
    /* A required member has has_x for both flags, so has_x is written last. */
    set_flag(field, TKM_FIELD_NULL_FLAG, parent, is_null);
    set_flag(field, TKM_FIELD_HAS_FLAG, parent, !is_null);
    if (is_null) {
        return false;
    }
    if (kind < TKM_KIND_ENUM) {
        tkm_scanner_require(scanner, read_word(scanner, kind, value, size));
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
