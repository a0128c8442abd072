/* Interrupts, sleep and semihosting on RISC-V. */
#include "../runtime.h"
#include "registers.h"

void cpu_disable_interrupts(void) {
    CSR_CLEAR(mstatus, MSTATUS_INTERRUPTS);
}

void cpu_enable_interrupts(void) {
    CSR_SET(mstatus, MSTATUS_INTERRUPTS);
}

__attribute__((weak)) void board_sleep(void) {
    __asm__ volatile("wfi" ::: "memory");
}

void cpu_listen_to_uart(void) {
    CSR_SET(mie, MIE_EXTERNAL);
}

void cpu_ignore_uart(void) {
    CSR_CLEAR(mie, MIE_EXTERNAL);
}

/* A debugger or QEMU knows a semihosting call by these three instructions, which must be
 * uncompressed and in one page. */
uintptr_t cpu_semihost(uintptr_t operation, const void *argument) {
    register uintptr_t a0 __asm__("a0") = operation;
    register const void *a1 __asm__("a1") = argument;
    __asm__ volatile(".balign 16\n"
                     ".option push\n"
                     ".option norvc\n"
                     "slli zero, zero, 0x1f\n"
                     "ebreak\n"
                     "srai zero, zero, 7\n"
                     ".option pop"
                     : "+r"(a0)
                     : "r"(a1)
                     : "memory");
    return a0;
}
