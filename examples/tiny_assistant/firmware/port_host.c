/* The serial line as standard input and output, to run the same program on a desktop. */
#include <stdio.h>

#include "port.h"

void port_open(void) {
    (void)setvbuf(stdout, NULL, _IONBF, 0);
}

bool port_read(uint8_t *byte) {
    return fread(byte, 1, 1, stdin) == 1;
}

void port_write(uint8_t byte) {
    (void)putchar(byte);
}

void port_set_light(uint32_t percent) {
    (void)percent;
}
