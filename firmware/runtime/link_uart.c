/* The link over the board's UART: the build for silicon.
 *
 * An interrupt moves each byte into a ring, so nothing is lost while the core checks a frame or
 * sends a reply. The host waits for each reply, so what arrives during a long operation can only
 * repeat the request being served. The ring may fill with that, and no harm is done. */
#include "runtime.h"

#define RING_SIZE 256u /* a power of two */

static uint8_t ring[RING_SIZE];

/* Running totals of bytes: put in the ring, returned by link_read(), and free to be overwritten.
 * Always released <= delivered <= received <= released + RING_SIZE. */
static volatile uint32_t received, released;
static uint32_t delivered;

void link_open(void) {
    board_init();
    cpu_listen_to_uart();
    cpu_enable_interrupts();
}

void link_interrupt(void) {
    while (received - released < RING_SIZE) {
        if (!board_uart_read(&ring[received % RING_SIZE])) {
            return;
        }
        received++;
    }
    cpu_ignore_uart();
}

bool link_has_input(void) {
    return received != delivered;
}

size_t link_read(const uint8_t **bytes) {
    released = delivered;
    cpu_disable_interrupts();
    cpu_listen_to_uart();
    link_interrupt(); /* for what arrived while the ring was full */
    while (!link_has_input()) {
        board_sleep();
        cpu_enable_interrupts(); /* so that a pending one is taken */
        cpu_disable_interrupts();
    }
    cpu_enable_interrupts();

    uint32_t start = delivered % RING_SIZE;
    uint32_t waiting = received - delivered;
    uint32_t count = waiting < RING_SIZE - start ? waiting : RING_SIZE - start;
    *bytes = &ring[start];
    delivered += count;
    return count;
}

uint8_t link_poll(void) {
    uint8_t byte = 0;
    while (!board_uart_read(&byte)) {
    }
    return byte;
}

void link_write(const uint8_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        board_uart_write(bytes[i]);
    }
}
