/* What a board's folder supplies, and helpers for writing it. See docs/porting.md.
 * The build defines BOARD_CLOCK_HZ, BOARD_BAUD and BOARD_UART_IRQ from board.toml. */
#ifndef TKM_BOARD_H
#define TKM_BOARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts the clocks, and the UART at BOARD_BAUD, 8N1, with its receive interrupt on. */
void board_init(void);

/* Acknowledges the receive interrupt, and takes a byte if one has arrived. Never waits. */
bool board_uart_read(uint8_t *byte);

/* Returns at the latest when an interrupt is pending, even if interrupts are disabled. The default
 * is WFI, which a board replaces only if its part must not sleep. */
void board_sleep(void);

/* Waits for room, with or without interrupts. */
void board_uart_write(uint8_t byte);

/* Counts the instructions between the two calls, under QEMU's -icount. The processor family has a
 * default, which a board replaces only if its part lacks that counter. */
void board_meter_start(void);
uint32_t board_meter_stop(void);

/* Optional, and only for the examples: lights the board's LED, from 0 (off) to 100. */
void board_set_led(uint32_t percent);

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Waits until the `mask` bits of `status` equal `wanted`, or gives up after some tens of
 * milliseconds at a reset clock: far longer than a crystal or a PLL takes to settle. */
static inline bool settles(const volatile uint32_t *status, uint32_t mask, uint32_t wanted) {
    for (uint32_t tries = 0; tries < 100000; tries++) {
        if ((*status & mask) == wanted) {
            return true;
        }
    }
    return false;
}

/* The nearest whole number of clock cycles to one bit on the wire. */
static inline uint32_t cycles_per_bit(uint32_t clock_hz) {
    return (clock_hz + BOARD_BAUD / 2) / BOARD_BAUD;
}

/* QEMU gives each instruction 2^BOARD_ICOUNT_SHIFT ns. That is several ticks of a timer at
 * BOARD_CLOCK_HZ, so rounding recovers the exact count. */
static inline uint32_t instructions_in(uint64_t ticks) {
    const uint64_t ticks_per_million = (uint64_t)(BOARD_CLOCK_HZ / 1000) << BOARD_ICOUNT_SHIFT;
    return (uint32_t)((ticks * 1000000 + ticks_per_million / 2) / ticks_per_million);
}

#endif
