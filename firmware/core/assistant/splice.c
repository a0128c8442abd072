#include "splice.h"

#include "../base/utf8.h"

/* Where the bytes in `unread` come from. */
enum {
    PART_BEFORE,
    PART_TEXT,
    PART_AFTER,
    PART_END
};

/* What Python's strip(), and so a template's `trim`, takes for whitespace, as ranges. */
static const uint16_t SPACES[][2] = {
    {0x09, 0x0D},     {0x1C, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680},
    {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000},
};

/* The size of the whitespace character at the start of `text`, which is not empty; or else 0. */
static size_t space_size(const uint8_t *text, size_t size) {
    uint32_t length = tkm_utf8_length(text[0]);
    uint32_t code_point = text[0] & (length > 1 ? 0x7Fu >> length : 0xFFu);
    for (uint32_t i = 1; i < length; i++) {
        if (i == size || !tkm_utf8_is_continuation(text[i])) {
            return 0;
        }
        code_point = code_point << 6 | (text[i] & 0x3Fu);
    }
    for (size_t i = 0; i < sizeof SPACES / sizeof *SPACES; i++) {
        if (code_point >= SPACES[i][0] && code_point <= SPACES[i][1]) {
            return length == 1u + (code_point > 0x7F) + (code_point > 0x7FF) ? length : 0;
        }
    }
    return 0;
}

static tkm_bytes trimmed(tkm_bytes text, uint32_t flags) {
    size_t start = 0;
    size_t end = 0;
    for (size_t at = 0; at < text.size;) {
        size_t space = space_size(text.data + at, text.size - at);
        at += space > 0 ? space : 1;
        if (space == 0) {
            end = at;
        } else if (end == 0 && (flags & TKM_SPLICE_TRIM_START)) {
            start = at;
        }
    }
    end = flags & TKM_SPLICE_TRIM_END ? end : text.size;
    return end > start ? (tkm_bytes){text.data + start, end - start} : (tkm_bytes){NULL, 0};
}

tkm_status tkm_splice_start(tkm_assistant *assistant, const tkm_splice *splice, tkm_bytes text) {
    tkm_splice_reader_ *reader = &assistant->stage.prompt;
    const void *pieces = tkm_assistant_find(assistant, TKM_SECTION_PIECES).words;
    const uint8_t *before = (const uint8_t *)pieces + splice->offset;
    const uint32_t trims = splice->flags & TOKMOTE_PROMPT_PARTS & ~TKM_SPLICE_JSON;
    reader->text = trims != 0 ? trimmed(text, trims) : text;
    reader->unread =
        (tkm_bytes){before, reader->text.size > 0 ? splice->before : splice->before_blank};
    reader->after = (tkm_bytes){before + splice->before, splice->after};
    reader->part = PART_BEFORE;
    reader->flags = (uint8_t)splice->flags;
    return tkm_encoder_init(
        &reader->encoder, assistant->turn.vocab, TKM_ENCODE_PARSE_SPECIAL | TKM_ENCODE_CONTINUE,
        tkm_area(assistant, TKM_AREA_SCRATCH), tkm_area_size(assistant, TKM_AREA_SCRATCH));
}

/* Spells one byte as it is inside a JSON string, and returns the size. */
static size_t escape(uint8_t *out, uint8_t byte) {
    static const char LETTERS[] = "btnufr"; /* for '\b' to '\r' */
    static const char DIGITS[] = "0123456789abcdef";
    if (byte >= ' ' && byte != '"' && byte != '\\') {
        out[0] = byte;
        return 1;
    }
    memcpy(out, "\\u00", sizeof "\\u00");
    out[4] = (uint8_t)DIGITS[byte / 16];
    out[5] = (uint8_t)DIGITS[byte % 16];
    if (byte >= ' ') {
        out[1] = byte;
    } else if (byte >= '\b' && byte <= '\r') {
        out[1] = (uint8_t)LETTERS[byte - '\b'];
    }
    return out[1] == 'u' ? 6 : 2;
}

/* Moves on to the next bytes to encode. */
static void refill(tkm_splice_reader_ *reader) {
    tkm_bytes *text = &reader->text;
    if (text->size == 0) {
        reader->part = reader->part == PART_AFTER ? PART_END : PART_AFTER;
        reader->unread = reader->after;
        return;
    }
    reader->part = PART_TEXT;
    if (TOKMOTE_PROMPT_PARTS & reader->flags & TKM_SPLICE_JSON) {
        reader->unread = (tkm_bytes){reader->escape, escape(reader->escape, *text->data++)};
        text->size--;
    } else {
        reader->unread = *text;
        text->size = 0;
    }
}

tkm_status tkm_splice_read(tkm_splice_reader_ *reader, tkm_token *ids, uint32_t *count) {
    tkm_encoder *encoder = &reader->encoder;
    tkm_bytes *unread = &reader->unread;
    for (*count = 0;; refill(reader)) {
        tkm_progress done;
        tkm_token *out = ids + *count;
        size_t room = TKM_MAX_BATCH - *count;
        tkm_status status = TKM_OK;
        if (reader->part == PART_END) {
            status = tkm_encoder_finish(encoder, out, room, &done);
        } else if (reader->part == PART_TEXT) {
            status =
                tkm_encoder_feed_untrusted(encoder, out, room, unread->data, unread->size, &done);
        } else {
            status = tkm_encoder_feed(encoder, out, room, unread->data, unread->size, &done);
        }
        *count += (uint32_t)done.written;
        *unread = (tkm_bytes){unread->data + done.read, unread->size - done.read};
        if (encoder->dropped > 0) {
            return TKM_ERR_UNSPELLABLE;
        }
        if (status != TKM_OK || reader->part == PART_END) {
            return status;
        }
    }
}
