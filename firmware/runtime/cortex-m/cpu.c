/* Interrupts, sleep and semihosting on a Cortex-M. */
#include "../runtime.h"
#include "registers.h"

void cpu_disable_interrupts(void) {
    __asm__ volatile("cpsid i" ::: "memory");
}

void cpu_enable_interrupts(void) {
    __asm__ volatile("cpsie i\n isb" ::: "memory");
}

__attribute__((weak)) void board_sleep(void) {
    __asm__ volatile("dsb\n wfi" ::: "memory");
}

void cpu_listen_to_uart(void) {
    NVIC_ISER(BOARD_UART_IRQ) = NVIC_BIT(BOARD_UART_IRQ);
}

void cpu_ignore_uart(void) {
    NVIC_ICER(BOARD_UART_IRQ) = NVIC_BIT(BOARD_UART_IRQ);
    cpu_synchronize();
}

uintptr_t cpu_semihost(uintptr_t operation, const void *argument) {
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
