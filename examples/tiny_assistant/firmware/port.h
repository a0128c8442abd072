/* The serial line: a board's UART in port_board.c, or standard input and output in port_host.c. */
#ifndef PORT_H
#define PORT_H

#include <stdbool.h>
#include <stdint.h>

void port_open(void);

/* Waits for a byte. Returns false at the end of the input, which a board never reaches. */
bool port_read(uint8_t *byte);

void port_write(uint8_t byte);

#endif
