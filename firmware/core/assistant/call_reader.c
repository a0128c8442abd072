/* Finds the calls in a turn's text, and follows their format around the values. */
#include "call_values.h"

static bool sees(tkm_scanner *scanner, tkm_header_item layout) {
    const uint8_t *start = scanner->at;
    bool seen = tkm_scanner_take(scanner, layout);
    scanner->at = start;
    return seen;
}

/* Skips any content, as the grammar's trigger does. Returns whether calls follow. */
static bool find_calls(tkm_scanner *scanner) {
    tkm_scanner_skip_space(scanner);
    for (; scanner->at < scanner->end; scanner->at++) {
        if (!sees(scanner, TKM_FORMAT_DECLINE) &&
            (sees(scanner, TKM_FORMAT_OPENER) || sees(scanner, TKM_FORMAT_OTHER_OPENER))) {
            return true;
        }
        if (tkm_scanner_header(scanner, TKM_FORMAT_IS_BARE)) {
            break;
        }
    }
    return false;
}

/* An argument between tags. Only its field tells whether it is a string or a value of another
 * type. Where it could be either, the grammar allows no string that looks like another value. */
static void read_raw_argument(tkm_scanner *scanner, tkm_field field, uint8_t *arguments) {
    bool is_bracketed = tkm_field_get(field, TKM_FIELD_KIND) > TKM_KIND_STRING &&
                        (tkm_scanner_peek(scanner) == '[' || tkm_scanner_peek(scanner) == '{');
    if (is_bracketed) {
        tkm_scanner_next(scanner);
    } else if (tkm_scanner_take(scanner, TKM_FORMAT_VERBATIM_START)) {
        tkm_scanner_take_through(scanner, TKM_FORMAT_VERBATIM_END, TKM_LEXEME_STRING);
    } else {
        tkm_scanner_take_through(scanner, TKM_FORMAT_RAW_END, TKM_LEXEME_RAW);
    }
    tkm_call_read_value(scanner, field, arguments);
    if (is_bracketed) {
        tkm_scanner_expect(scanner, TKM_FORMAT_RAW_END);
    }
}

/* Arguments that come one by one, between tags or as in a Python call, and then the call's tail. */
static void read_separate_arguments(tkm_scanner *scanner, tkm_field tool, uint8_t *arguments) {
    tkm_call_fill_defaults(scanner, tool, arguments);
    while (!tkm_scanner_take(scanner, TKM_FORMAT_TAIL)) {
        tkm_scanner_take(scanner, TKM_FORMAT_ARGUMENT_BETWEEN);
        const uint8_t *start = scanner->at;
        tkm_scanner_expect(scanner, TKM_FORMAT_ARGUMENT_START);
        tkm_scanner_require(scanner, scanner->at > start);
        size_t index = tkm_call_find_child(scanner, tool);
        if (scanner->status != TKM_OK) {
            return;
        }
        tkm_field field = tkm_field_child(scanner->descriptors, tool, index);
        if (tkm_scanner_header(scanner, TKM_FORMAT_ARGUMENTS) == TKM_ARGUMENTS_TAGS) {
            read_raw_argument(scanner, field, arguments);
        } else {
            tkm_scanner_next(scanner);
            tkm_call_read_value(scanner, field, arguments);
        }
    }
}

static void read_call(tkm_scanner *scanner, uint8_t *call) {
    tkm_field whole = tkm_call_field(scanner->descriptors);
    tkm_scanner_take(scanner, TKM_FORMAT_WRAPPER_START);
    tkm_scanner_expect(scanner, TKM_FORMAT_HEAD);
    size_t index = tkm_call_find_child(scanner, whole);
    if (scanner->status != TKM_OK) {
        return;
    }
    tkm_field tool = tkm_field_child(scanner->descriptors, whole, index);
    tkm_scanner_require(scanner, tkm_field_get(tool, TKM_FIELD_KIND) == TKM_KIND_STRUCT);
    if (scanner->status != TKM_OK) {
        return;
    }
    memset(call, 0, tkm_field_get(whole, TKM_FIELD_SIZE));
    tkm_call_put_number(call, tkm_field_get(whole, TKM_FIELD_SIZE), index);
    if (tkm_scanner_header(scanner, TKM_FORMAT_ARGUMENTS) != TKM_ARGUMENTS_OBJECT &&
        TKM_IS_BUILT(TKM_PART_SEPARATE_ARGUMENTS)) {
        read_separate_arguments(scanner, tool, call + tkm_field_get(tool, TKM_FIELD_OFFSET));
    } else {
        tkm_scanner_next(scanner);
        tkm_call_read_value(scanner, tool, call);
        tkm_scanner_expect(scanner, TKM_FORMAT_TAIL);
    }
    tkm_scanner_take(scanner, TKM_FORMAT_WRAPPER_END);
}

/* Takes the end of the calls if nothing follows it, and otherwise what stands between two. */
static bool sees_another_call(tkm_scanner *scanner) {
    const uint8_t *start = scanner->at;
    if (tkm_scanner_take(scanner, TKM_FORMAT_END) && scanner->at == scanner->end) {
        return false;
    }
    scanner->at = start;
    tkm_scanner_expect(scanner, TKM_FORMAT_BETWEEN);
    return scanner->status == TKM_OK;
}

tkm_status tkm_tools_read_calls(const tkm_tools *tools, tkm_bytes text, void *calls,
                                size_t capacity, size_t *count) {
    *count = 0;
    if (text.size == 0) {
        return TKM_OK;
    }
    tkm_scanner scanner;
    memset(&scanner, 0, sizeof scanner);
    scanner.descriptors = tools->descriptors;
    scanner.at = text.data;
    scanner.end = text.data + text.size;
    if (!find_calls(&scanner)) {
        return TKM_OK;
    }
    tkm_scanner_expect(&scanner, TKM_FORMAT_START);
    size_t read = 0;
    do {
        if (read == capacity) {
            return TKM_ERR_SPACE;
        }
        read_call(&scanner, (uint8_t *)calls + read++ * tools->call_size);
    } while (sees_another_call(&scanner));
    *count = scanner.status == TKM_OK ? read : 0;
    return scanner.status;
}
