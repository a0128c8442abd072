/* The vector table, reset and faults on a Cortex-M. */
#include "../runtime.h"
#include "registers.h"

typedef void (*handler)(void);

typedef struct {
    uint32_t r0, r1, r2, r3, r12, lr, pc, xpsr;
} exception_frame;

__attribute__((used)) static void cpu_fault(const exception_frame *frame, uint32_t exception) {
    if ((uintptr_t)frame < (uintptr_t)image_stack_bottom) {
        fault_report(0, 0, FAULT_STACK_OVERFLOW);
    }
    fault_report(frame->pc, frame->lr, exception);
}

/* Starts the stack afresh, because running out of it may be the fault. */
__attribute__((naked)) static void cpu_fault_handler(void) {
    __asm__("mov r0, sp\n"
            "mrs r1, ipsr\n"
            "ldr r2, =image_stack_top\n"
            "mov sp, r2\n"
            "bl cpu_fault\n"
            ".ltorg");
}

static const struct {
    uint32_t *stack_top;
    handler reset, faults_and_calls[13], systick, interrupts[BOARD_UART_IRQ + 1];
} VECTORS __attribute__((section(".vectors"), used)) = {
    image_stack_top,
    cpu_reset_handler,
    {cpu_fault_handler, cpu_fault_handler, cpu_fault_handler, cpu_fault_handler, cpu_fault_handler,
     cpu_fault_handler, cpu_fault_handler, cpu_fault_handler, cpu_fault_handler, cpu_fault_handler,
     cpu_fault_handler, cpu_fault_handler, cpu_fault_handler},
    cpu_systick_handler,
    {[BOARD_UART_IRQ] = link_interrupt},
};

void cpu_reset_handler(void) {
    /* A boot loader may have left its own table in force. A core without VTOR ignores this. */
    SCB_VTOR = (uintptr_t)&VECTORS;
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    SCB_CPACR |= SCB_CPACR_FPU_FULL; /* which enables Helium as well */
#endif
#if defined(__ARM_FEATURE_MVE)
    SCB_CCR |= SCB_CCR_CACHES; /* which these cores invalidate by themselves at reset */
#endif
    cpu_synchronize();
    runtime_start();
}
