/* A stand-in for the Pico SDK's header. The line is the USB port, once that has been started. */
#pragma once
#include "../../../line.h"

#define PICO_BOARD "stand-in"

static bool usb_is_started;

static inline bool stdio_init_all(void) {
#if LIB_PICO_STDIO_USB
    usb_is_started = true;
#endif
    return usb_is_started;
}

static inline int stdio_getchar(void) {
    return line_read();
}

static inline int stdio_put_string(const char *text, int size, bool newline, bool cr_translation) {
    for (int i = 0; usb_is_started && i < size + newline; i++) {
        const char *next = i < size ? &text[i] : "\n";
        if (cr_translation && *next == '\n') {
            line_write("\r", 1);
        }
        line_write(next, 1);
    }
    return size;
}
