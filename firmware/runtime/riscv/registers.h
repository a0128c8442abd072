/* The machine-mode registers of a RISC-V hart, and the interrupt controller at SiFive's address. */
#ifndef TKM_RISCV_REGISTERS_H
#define TKM_RISCV_REGISTERS_H

#include "../board.h"

#define CSR_READ(name, value) __asm__ volatile("csrr %0, " #name : "=r"(value))
#define CSR_SET(name, bits)   __asm__ volatile("csrs " #name ", %0" ::"r"(bits) : "memory")
#define CSR_CLEAR(name, bits) __asm__ volatile("csrc " #name ", %0" ::"r"(bits) : "memory")

#define MSTATUS_INTERRUPTS (1u << 3)
#define MSTATUS_FPU_ON     (1u << 13)
#define MIE_EXTERNAL       (1u << 11)

#define PLIC_PRIORITY(irq) REGISTER(0x0C000000u + 4 * (irq))
#define PLIC_ENABLE(word)  REGISTER(0x0C002000u + 4 * (word))
#define PLIC_THRESHOLD     REGISTER(0x0C200000u)
#define PLIC_CLAIM         REGISTER(0x0C200004u)

#endif
