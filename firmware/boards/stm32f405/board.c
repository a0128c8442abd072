/* Any STM32F405 at 3.3 V, with USART1 on PB6 (TX) and PB7 (RX). Its other pins, PA9 and PA10, are
 * wired to USB on many boards. Boards differ in their crystals, so the PLL runs from the internal
 * oscillator. Names are those of ST's RM0090. */
#include "board.h"

#define RCC_CR      REGISTER(0x40023800u)
#define RCC_PLLCFGR REGISTER(0x40023804u)
#define RCC_CFGR    REGISTER(0x40023808u)
#define RCC_AHB1ENR REGISTER(0x40023830u)
#define RCC_APB2ENR REGISTER(0x40023844u)
#define FLASH_ACR   REGISTER(0x40023C00u)
#define GPIOB_MODER REGISTER(0x40020400u)
#define GPIOB_PUPDR REGISTER(0x4002040Cu)
#define GPIOB_AFRL  REGISTER(0x40020420u)
#define USART1_SR   REGISTER(0x40011000u)
#define USART1_DR   REGISTER(0x40011004u)
#define USART1_BRR  REGISTER(0x40011008u)
#define USART1_CR1  REGISTER(0x4001100Cu)
#define USART1_CR2  REGISTER(0x40011010u)

#define CR_HSION         (1u << 0)
#define CR_PLLON         (1u << 24)
#define CR_PLLRDY        (1u << 25)
#define PLLCFGR_FIELDS   0x0F437FFFu
#define CFGR_SW_PLL      (2u << 0)
#define CFGR_SWS         (3u << 2)
#define CFGR_SWS_HSI     (0u << 2)
#define CFGR_SWS_PLL     (2u << 2)
#define CFGR_PPRE1_DIV4  (5u << 10)
#define CFGR_PPRE2_DIV2  (4u << 13)
#define AHB1ENR_GPIOBEN  (1u << 1)
#define APB2ENR_USART1EN (1u << 4)
#define ACR_LATENCY      (7u << 0)
#define ACR_LATENCY_5    (5u << 0)
#define ACR_PRFTEN       (1u << 8)
#define ACR_ICEN         (1u << 9)
#define ACR_DCEN         (1u << 10)
#define MODER_ALTERNATE  2u
#define PUPDR_PULL_UP    1u
#define AF_USART1        7u
#define SR_RXNE          (1u << 5)
#define SR_ORE           (1u << 3)
#define SR_TXE           (1u << 7)
#define CR1_RE           (1u << 2)
#define CR1_TE           (1u << 3)
#define CR1_RXNEIE       (1u << 5)
#define CR1_UE           (1u << 13)

#define HSI_HZ 16000000u
#define TX_PIN 6u
#define RX_PIN 7u

/* M, N, P and Q: 16 MHz / 8 * 168 is 336 MHz; half of it for the core, and a seventh for USB. */
#define PLLCFGR_168_MHZ (8u << 0 | 168u << 6 | 0u << 16 | 7u << 24)

#if BOARD_CLOCK_HZ != 168000000u
#error "clock_hz in board.toml is not what the PLL gives: change the two together"
#endif

static bool select_hsi(void) {
    RCC_CR |= CR_HSION;
    RCC_CFGR = 0;
    bool selected = settles(&RCC_CFGR, CFGR_SWS, CFGR_SWS_HSI);
    RCC_CR &= ~CR_PLLON;
    return selected && settles(&RCC_CR, CR_PLLRDY, 0);
}

static bool select_pll(void) {
    RCC_PLLCFGR = (RCC_PLLCFGR & ~PLLCFGR_FIELDS) | PLLCFGR_168_MHZ;
    RCC_CR |= CR_PLLON;
    FLASH_ACR = ACR_LATENCY_5 | ACR_PRFTEN | ACR_ICEN | ACR_DCEN;
    if (!settles(&RCC_CR, CR_PLLRDY, CR_PLLRDY) ||
        !settles(&FLASH_ACR, ACR_LATENCY, ACR_LATENCY_5)) {
        return false;
    }
    RCC_CFGR = CFGR_PPRE1_DIV4 | CFGR_PPRE2_DIV2;
    RCC_CFGR |= CFGR_SW_PLL;
    return settles(&RCC_CFGR, CFGR_SWS, CFGR_SWS_PLL);
}

/* Returns the clock of USART1's bus. The DFU boot loader may have left its own PLL running. */
static uint32_t start_clocks(void) {
    if (select_hsi() && select_pll()) {
        return BOARD_CLOCK_HZ / 2;
    }
    select_hsi();
    return HSI_HZ;
}

static void set_field(volatile uint32_t *fields, uint32_t index, uint32_t width, uint32_t value) {
    uint32_t mask = (1u << width) - 1;
    *fields = (*fields & ~(mask << index * width)) | value << index * width;
}

static void give_pin_to_usart(uint32_t pin) {
    set_field(&GPIOB_AFRL, pin, 4, AF_USART1);
    set_field(&GPIOB_PUPDR, pin, 2, PUPDR_PULL_UP);
    set_field(&GPIOB_MODER, pin, 2, MODER_ALTERNATE);
}

void board_init(void) {
    uint32_t bus_hz = start_clocks();
    RCC_AHB1ENR |= AHB1ENR_GPIOBEN;
    RCC_APB2ENR |= APB2ENR_USART1EN;
    (void)RCC_APB2ENR; /* a peripheral needs two bus cycles after its clock is enabled */
    give_pin_to_usart(TX_PIN);
    give_pin_to_usart(RX_PIN);
    USART1_CR2 = 0;
    USART1_BRR = cycles_per_bit(bus_hz);
    USART1_CR1 = CR1_UE | CR1_TE | CR1_RE | CR1_RXNEIE;
}

/* This part never sleeps. Once a debugger has set DBG_SLEEP, as OpenOCD does, it can run wrong
 * instructions on waking unless prefetch is on, and revision A has no prefetch. See "Debugging
 * Sleep/Stop mode with WFE/WFI entry" in ST's errata sheet ES0182. */
void board_sleep(void) {
}

/* An overrun raises the interrupt too, and reading the status and then the data clears it. */
bool board_uart_read(uint8_t *byte) {
    if (!(USART1_SR & (SR_RXNE | SR_ORE))) {
        return false;
    }
    *byte = (uint8_t)USART1_DR;
    return true;
}

void board_uart_write(uint8_t byte) {
    while (!(USART1_SR & SR_TXE)) {
    }
    USART1_DR = byte;
}
