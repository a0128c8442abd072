/* The serial line and the light: a board's UART and LED in port_board.c, or standard input and
 * output in port_host.c. */
#ifndef PORT_H
#define PORT_H

#include <stdbool.h>
#include <stdint.h>

void port_open(void);

/* Waits for a byte. Returns false at the end of the input, which a board never reaches. */
bool port_read(uint8_t *byte);

void port_write(uint8_t byte);

/* Sets the brightness, from 0 to 100, if there is an LED. */
void port_set_light(uint32_t percent);

#endif
