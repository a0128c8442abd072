/* The second-stage boot. It sets up the SSI, the RP2040's flash controller, to execute in place
 * from the Pico's W25Q16JV over four data lines, and then starts the firmware.
 *
 * The boot ROM copies it to RAM and runs it there, while flash cannot be read. So it is assembly:
 * it must be position-independent, call nothing, and fit in 252 bytes under any compiler. */

void boot2(void);

__attribute__((naked, used, section(".boot2"))) void boot2(void) {
    __asm__(".syntax unified\n"
            ".equ PADS_QSPI, 0x40020000\n"
            ".equ PAD_SCLK, 0x04\n"
            ".equ PAD_SD0, 0x08\n"
            ".equ SLEWFAST, 1 << 0\n"
            ".equ DRIVE_4MA, 1 << 4\n"
            ".equ DRIVE_8MA, 2 << 4\n"
            ".equ IE, 1 << 6\n"

            ".equ SSI, 0x18000000\n"
            ".equ CTRLR0, 0x00\n"
            ".equ CTRLR1, 0x04\n"
            ".equ SSIENR, 0x08\n"
            ".equ BAUDR, 0x14\n"
            ".equ SR, 0x28\n"
            ".equ DR0, 0x60\n"
            ".equ RX_SAMPLE_DLY, 0xF0\n"
            ".equ SPI_CTRLR0, 0xF4\n"
            ".equ BUSY, 1 << 0\n"
            ".equ TFE, 1 << 2\n"
            ".equ DFS_32, 16\n" /* where CTRLR0 has the frame's bits, less one */
            ".equ QUAD_READ, (2 << 21) | (3 << 8)\n" /* SPI_FRF and TMOD */
            ".equ XIP_CMD, 24\n" /* where SPI_CTRLR0 has the byte that follows each address */
            ".equ ADDRESS_PHASE, (4 << 11) | (8 << 2)\n" /* 32 bits, and 4 clocks of waiting */
            ".equ SERIAL_COMMAND, (2 << 8) | 1\n"        /* INST_L and TRANS_TYPE */
            ".equ NO_COMMAND, (0 << 8) | 2\n"

            ".equ FLASH_WRITE_STATUS, 0x01\n"
            ".equ FLASH_READ_STATUS_1, 0x05\n"
            ".equ FLASH_WRITE_ENABLE, 0x06\n"
            ".equ FLASH_READ_STATUS_2, 0x35\n"
            ".equ FLASH_FAST_READ_QUAD_IO, 0xEB\n"
            ".equ FLASH_CONTINUOUS_READ, 0xA0\n"
            ".equ STATUS_1_BUSY_BIT, 0\n"
            ".equ STATUS_2_QE_BIT, 1\n"

            ".equ SCB_VTOR, 0xE000ED08\n"
            ".equ VECTOR_TABLE, 0x10000100\n"

            /* Stores a value at an offset from r0. */
            ".macro put offset, value\n"
            "ldr r1, =\\value\n"
            "movs r2, #\\offset\n"
            "str r1, [r0, r2]\n"
            ".endm\n"

            /* Exchanges the low `size` bytes of r3 with the flash, most significant first. They are
             * one frame, so that the chip stays selected throughout. */
            ".macro exchange size\n"
            "movs r1, #(8 * \\size - 1)\n"
            "bl .Lexchange\n"
            ".endm\n"

            /* Reads a status register, and leaves one of its bits in the carry flag. */
            ".macro test_status command, bit\n"
            "movs r3, #\\command\n"
            "lsls r3, #8\n"
            "exchange 2\n"
            "lsrs r3, #(\\bit + 1)\n"
            ".endm\n"

            /* For 62.5 MHz: a stronger clock, and data inputs without the Schmitt trigger's lag. */
            "ldr r0, =PADS_QSPI\n"
            "put PAD_SCLK, (DRIVE_8MA|SLEWFAST)\n"
            "movs r1, #(IE|DRIVE_4MA)\n"
            ".irp line, 0, 1, 2, 3\n"
            "str r1, [r0, #(PAD_SD0 + 4 * \\line)]\n"
            ".endr\n"

            "ldr r0, =SSI\n"
            "bl .Lstop\n"
            "put BAUDR, 2\n"
            "put RX_SAMPLE_DLY, 1\n"
            "put CTRLR1, 0\n" /* one frame for each read */

            /* Quad Enable is kept over a power cycle, so write it only if it is clear. */
            "test_status FLASH_READ_STATUS_2, STATUS_2_QE_BIT\n"
            "bcs .Lquad_is_enabled\n"
            "movs r3, #FLASH_WRITE_ENABLE\n"
            "exchange 1\n"
            "ldr r3, =((FLASH_WRITE_STATUS << 16) | (1 << STATUS_2_QE_BIT))\n"
            "exchange 3\n"
            ".Lis_writing:\n"
            "test_status FLASH_READ_STATUS_1, STATUS_1_BUSY_BIT\n"
            "bcs .Lis_writing\n"
            ".Lquad_is_enabled:\n"

            /* Read address 0, with the mode byte that lets later reads leave out the command. */
            "put CTRLR0, (QUAD_READ|(31<<DFS_32))\n"
            "put SPI_CTRLR0, (SERIAL_COMMAND|ADDRESS_PHASE)\n"
            "put SSIENR, 1\n"
            "movs r1, #FLASH_FAST_READ_QUAD_IO\n"
            "movs r2, #FLASH_CONTINUOUS_READ\n"
            "str r1, [r0, #DR0]\n"
            "str r2, [r0, #DR0]\n"
            "bl .Lfinish\n"

            /* From now on, each miss of the cache is such a read. */
            "put SPI_CTRLR0, (NO_COMMAND|ADDRESS_PHASE|(FLASH_CONTINUOUS_READ<<XIP_CMD))\n"
            "put SSIENR, 1\n"

            /* Start the firmware as a reset would. */
            "ldr r0, =VECTOR_TABLE\n"
            "ldr r1, =SCB_VTOR\n"
            "str r0, [r1]\n"
            "ldm r0!, {r1, r2}\n"
            "mov sp, r1\n"
            "bx r2\n"

            /* Sends r3 as a frame of r1 + 1 bits on one data line, and finishes. */
            ".Lexchange:\n"
            "lsls r1, #DFS_32\n"
            "str r1, [r0, #CTRLR0]\n"
            "put SSIENR, 1\n"
            "str r3, [r0, #DR0]\n"
            /* Waits for the transfer, leaves the frame that came back in r3, and stops. */
            ".Lfinish:\n"
            "ldr r1, [r0, #SR]\n"
            "movs r2, #(TFE|BUSY)\n"
            "ands r1, r2\n"
            "cmp r1, #TFE\n"
            "bne .Lfinish\n"
            "ldr r3, [r0, #DR0]\n"
            /* The SSI takes settings only while stopped. */
            ".Lstop:\n"
            "put SSIENR, 0\n"
            "bx lr\n"
            ".ltorg");
}
