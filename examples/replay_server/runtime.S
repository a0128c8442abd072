/* What your SDK already has: the reset code, and the C library's four memory functions. */

    .section .text.reset, "ax"
    .globl _start
_start:
    la   sp, stack_top
    la   a0, bss_start
    li   a1, 0
    la   a2, bss_end
    sub  a2, a2, a0
    call memset
    call main
1:  wfi
    j    1b

    .text
    .globl memcpy, memmove, memset, memcmp

/* a0 = to, a1 = from, a2 = size. Copies upwards if `to` is the lower, and otherwise downwards. */
memcpy:
memmove:
    mv   t0, a0
    li   t1, 1
    bltu a0, a1, 1f
    addi t1, a2, -1
    add  t0, t0, t1
    add  a1, a1, t1
    li   t1, -1
1:  beqz a2, 2f
    lbu  t2, (a1)
    sb   t2, (t0)
    add  t0, t0, t1
    add  a1, a1, t1
    addi a2, a2, -1
    j    1b
2:  ret

/* a0 = to, a1 = value, a2 = size */
memset:
    add  a2, a2, a0
1:  beq  a2, a0, 2f
    addi a2, a2, -1
    sb   a1, (a2)
    j    1b
2:  ret

/* a0 = left, a1 = right, a2 = size */
memcmp:
    add  a2, a2, a0
    li   t0, 0
1:  beq  a0, a2, 2f
    lbu  t0, (a0)
    lbu  t1, (a1)
    addi a0, a0, 1
    addi a1, a1, 1
    sub  t0, t0, t1
    beqz t0, 1b
2:  mv   a0, t0
    ret
