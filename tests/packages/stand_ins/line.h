/* The serial port of every stand-in: standard input and output. */
#ifndef STAND_IN_LINE_H
#define STAND_IN_LINE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The program ends with its input. */
static inline uint8_t line_read(void) {
    (void)fflush(stdout);
    int byte = getchar();
    if (byte == EOF) {
        exit(0);
    }
    return (uint8_t)byte;
}

static inline int line_write(const void *bytes, size_t count) {
    return (int)fwrite(bytes, 1, count, stdout);
}

#endif
