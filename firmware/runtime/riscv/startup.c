/* Reset, interrupts and faults on RISC-V. */
#include "../runtime.h"
#include "registers.h"

#define PLIC_ENABLE_WORDS 2u

__attribute__((used, interrupt)) static void cpu_interrupt_handler(void) {
    uint32_t source = PLIC_CLAIM;
    link_interrupt();
    PLIC_CLAIM = source;
}

__attribute__((used)) static void cpu_fault(uint32_t pc, uint32_t ra, uint32_t cause,
                                            uintptr_t sp) {
    fault_report(pc, ra, sp < (uintptr_t)image_stack_bottom ? FAULT_STACK_OVERFLOW : cause);
}

/* A fault starts the stack afresh, because running out of it may be the fault. */
__attribute__((used, naked, aligned(4))) static void cpu_trap_handler(void) {
    __asm__("csrw mscratch, a2\n"
            "csrr a2, mcause\n"
            "bgez a2, 1f\n"
            "csrr a2, mscratch\n"
            "j cpu_interrupt_handler\n"
            "1: csrr a0, mepc\n"
            "mv a1, ra\n"
            "mv a3, sp\n"
            "la sp, image_stack_top\n"
            "j cpu_fault");
}

/* The interrupt controller's registers have no reset values. */
__attribute__((used)) static void cpu_start(void) {
    for (uint32_t word = 0; word < PLIC_ENABLE_WORDS; word++) {
        PLIC_ENABLE(word) = 0;
    }
    PLIC_ENABLE(BOARD_UART_IRQ / 32) = 1u << BOARD_UART_IRQ % 32;
    PLIC_PRIORITY(BOARD_UART_IRQ) = 1;
    PLIC_THRESHOLD = 0;
#ifdef __riscv_flen
    CSR_SET(mstatus, MSTATUS_FPU_ON);
    __asm__ volatile("csrw fcsr, zero"); /* round to nearest, which reset does not promise */
#endif
    runtime_start();
}

/* The boot code jumps to the first byte of the image, and may have left interrupts on. */
__attribute__((naked, section(".vectors"))) void cpu_reset_handler(void) {
    __asm__("csrw mie, zero\n"
            "la sp, image_stack_top\n"
            "la t0, cpu_trap_handler\n"
            "csrw mtvec, t0\n"
            "tail cpu_start");
}
