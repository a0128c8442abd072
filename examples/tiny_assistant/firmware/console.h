/* Lines of text over the serial line, as a terminal program expects them. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint8_t text[200];
    size_t size;
    bool is_too_long; /* `text` is then only its start */
} console_line;

/* Prompts for a line, and echoes it as it is typed. CR, LF or both end it, and backspace erases.
 * Any other control character is read as a space. Returns false at the end of the input. */
bool console_read(console_line *line);

/* Ends each line with CR and LF. */
void console_print(const char *text);

/* For text that is not the program's own: a control character is shown as a space. */
void console_print_untrusted(const char *text, size_t size);

void console_print_number(uint32_t number);

#endif
