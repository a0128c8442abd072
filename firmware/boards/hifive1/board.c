/* The first SiFive HiFive1: an FE310-G000 whose UART0 reaches USB through the FTDI chip.
 * Names are those of SiFive's FE310-G000 manual. */
#include "board.h"

#define CLINT_MTIME    REGISTER(0x0200BFF8u)
#define PRCI_HFROSCCFG REGISTER(0x10008000u)
#define PRCI_HFXOSCCFG REGISTER(0x10008004u)
#define PRCI_PLLCFG    REGISTER(0x10008008u)
#define PRCI_PLLOUTDIV REGISTER(0x1000800Cu)
#define GPIO_IOF_EN    REGISTER(0x10012038u)
#define GPIO_IOF_SEL   REGISTER(0x1001203Cu)
#define UART0_TXDATA   REGISTER(0x10013000u)
#define UART0_RXDATA   REGISTER(0x10013004u)
#define UART0_TXCTRL   REGISTER(0x10013008u)
#define UART0_RXCTRL   REGISTER(0x1001300Cu)
#define UART0_IE       REGISTER(0x10013010u)
#define UART0_DIV      REGISTER(0x10013018u)
#define QSPI0_SCKDIV   REGISTER(0x10014000u)

#define OSC_ENABLE      (1u << 30)
#define OSC_READY       (1u << 31)
#define HFROSC_AT_RESET (4u << 0 | 16u << 16) /* divider and trim */
#define PLL_SELECT      (1u << 16)
#define PLL_FROM_HFXOSC (1u << 17)
#define PLL_BYPASS      (1u << 18)
#define PLL_LOCK        (1u << 31)
#define PLLOUT_DIV_BY_1 (1u << 8)
#define SCKDIV_BY_8     3u
#define UART0_PINS      (1u << 16 | 1u << 17)
#define TXDATA_FULL     (1u << 31)
#define RXDATA_EMPTY    (1u << 31)
#define CTRL_ENABLE     (1u << 0)
#define IE_RX_WATERMARK (1u << 1)

#define FRAME_DELIMITER 0xC0u

#define HFROSC_HZ 13800000u
#define HFXOSC_HZ 16000000u

/* R, F and Q: 16 MHz / 2 * 64 / 2. */
#define PLL_256_MHZ (1u << 0 | 31u << 4 | 1u << 10)

#if BOARD_CLOCK_HZ != 256000000u
#error "clock_hz in board.toml is not what the PLL gives: change the two together"
#endif

/* The lock bit means nothing for the first 100 microseconds. mtime ticks every 30. */
static bool pll_locks(void) {
    for (uint32_t ticks = 0; ticks < 5; ticks++) {
        settles(&CLINT_MTIME, 1, ~CLINT_MTIME & 1);
    }
    return settles(&PRCI_PLLCFG, PLL_LOCK, PLL_LOCK);
}

/* Returns the best clock that works. The boot loader may have left any of the three in use. */
static uint32_t start_clock(void) {
    PRCI_HFROSCCFG = OSC_ENABLE | HFROSC_AT_RESET;
    settles(&PRCI_HFROSCCFG, OSC_READY, OSC_READY);
    PRCI_PLLCFG &= ~PLL_SELECT;

    PRCI_HFXOSCCFG = OSC_ENABLE;
    if (!settles(&PRCI_HFXOSCCFG, OSC_READY, OSC_READY)) {
        return HFROSC_HZ;
    }
    QSPI0_SCKDIV = SCKDIV_BY_8; /* keeps the flash, which this code runs from, at 32 MHz or less */
    PRCI_PLLOUTDIV = PLLOUT_DIV_BY_1;
    PRCI_PLLCFG = PLL_FROM_HFXOSC | PLL_256_MHZ;
    bool locked = pll_locks();
    if (!locked) {
        PRCI_PLLCFG |= PLL_BYPASS;
    }
    PRCI_PLLCFG |= PLL_SELECT;
    return locked ? BOARD_CLOCK_HZ : HFXOSC_HZ;
}

void board_init(void) {
    UART0_DIV = cycles_per_bit(start_clock()) - 1;
    UART0_TXCTRL = CTRL_ENABLE;
    UART0_RXCTRL = CTRL_ENABLE;
    UART0_IE = IE_RX_WATERMARK;
    GPIO_IOF_SEL &= ~UART0_PINS;
    GPIO_IOF_EN |= UART0_PINS;

    /* QEMU 10 may not notice that it can receive until something is sent. A host ignores this. */
    board_uart_write(FRAME_DELIMITER);
}

bool board_uart_read(uint8_t *byte) {
    uint32_t data = UART0_RXDATA;
    *byte = (uint8_t)data;
    return !(data & RXDATA_EMPTY);
}

void board_uart_write(uint8_t byte) {
    while (UART0_TXDATA & TXDATA_FULL) {
    }
    UART0_TXDATA = byte;
}
