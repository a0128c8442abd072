#include "console.h"

#include "port.h"

#define DELETE 0x7Fu

static uint8_t visible(uint8_t byte) {
    return byte < ' ' || byte == DELETE ? ' ' : byte;
}

/* Erases a whole character of UTF-8. */
static void erase(console_line *line) {
    if (line->size == 0 || line->is_too_long) {
        return;
    }
    do {
        line->size--;
    } while (line->size > 0 && (line->text[line->size] & 0xC0) == 0x80);
    console_print("\b \b");
}

static void append(console_line *line, uint8_t byte) {
    if (line->size == sizeof line->text) {
        line->is_too_long = true;
        return;
    }
    line->text[line->size++] = byte;
    port_write(byte);
}

bool console_read(console_line *line) {
    static uint8_t byte; /* kept, since the LF of a CR LF arrives with the next line */
    line->size = 0;
    line->is_too_long = false;
    console_print("> ");
    for (uint8_t previous = byte; port_read(&byte); previous = byte) {
        if (byte == '\r' || (byte == '\n' && previous != '\r')) {
            console_print("\n");
            return true;
        }
        if (byte == '\b' || byte == DELETE) {
            erase(line);
        } else if (byte != '\n') {
            append(line, visible(byte));
        }
    }
    return false;
}

void console_print(const char *text) {
    for (; *text != '\0'; text++) {
        if (*text == '\n') {
            port_write('\r');
        }
        port_write((uint8_t)*text);
    }
}

void console_print_untrusted(const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        port_write(visible((uint8_t)text[i]));
    }
}

void console_print_number(uint32_t number) {
    uint32_t place = 1;
    while (number / place >= 10) {
        place *= 10;
    }
    for (; place > 0; place /= 10) {
        port_write((uint8_t)('0' + number / place % 10));
    }
}
