/* Raspberry Pi Pico, with UART0 on GP0 (TX) and GP1 (RX). */
#include "rp2040.h"

#define UART0_DR    REGISTER(0x40034000u)
#define UART0_FR    REGISTER(0x40034018u)
#define UART0_IBRD  REGISTER(0x40034024u)
#define UART0_FBRD  REGISTER(0x40034028u)
#define UART0_LCR_H REGISTER(0x4003402Cu)
#define UART0_CR    REGISTER(0x40034030u)
#define UART0_IMSC  REGISTER(0x40034038u)

#define FR_RXFE      (1u << 4)
#define FR_TXFF      (1u << 5)
#define LCR_H_FEN    (1u << 4)
#define LCR_H_WLEN_8 (3u << 5)
#define CR_UARTEN    (1u << 0)
#define CR_TXE       (1u << 8)
#define CR_RXE       (1u << 9)
#define IMSC_RXIM    (1u << 4) /* the FIFO is half full */
#define IMSC_RTIM    (1u << 6) /* it holds less, and the line has gone quiet */

#define TX_PIN 0u
#define RX_PIN 1u

void board_init(void) {
    uint32_t divisor = cycles_per_bit(4 * rp2040_start_clocks()); /* in 64ths of 16 cycles */
    restart(RESET_IO_BANK0 | RESET_PADS_BANK0 | RESET_UART0);
    PADS_GPIO(RX_PIN) = PAD_IE | PAD_PUE | PAD_SCHMITT; /* the default pull-down reads as a break */
    GPIO_CTRL(TX_PIN) = FUNCSEL_UART;
    GPIO_CTRL(RX_PIN) = FUNCSEL_UART;
    UART0_IBRD = divisor / 64;
    UART0_FBRD = divisor % 64;
    UART0_LCR_H = LCR_H_WLEN_8 | LCR_H_FEN; /* which also latches the divisor */
    UART0_IMSC = IMSC_RXIM | IMSC_RTIM;
    UART0_CR = CR_UARTEN | CR_TXE | CR_RXE;
}

/* Emptying the FIFO clears both interrupts. */
bool board_uart_read(uint8_t *byte) {
    if (UART0_FR & FR_RXFE) {
        return false;
    }
    *byte = (uint8_t)UART0_DR;
    return true;
}

void board_uart_write(uint8_t byte) {
    while (UART0_FR & FR_TXFF) {
    }
    UART0_DR = byte;
}
