# Builds the thermostat for an RV32IMC core, from the export in $(TOKMOTE), with the start-up code of
# ../replay_server. `make run` runs it under QEMU.
TOKMOTE ?= tokmote
RUNTIME ?= ../replay_server

CC = riscv64-unknown-elf-gcc
AR = riscv64-unknown-elf-ar
CFLAGS = -march=rv32imc -mabi=ilp32 -Os -ffreestanding -Wall -Wextra

include $(TOKMOTE)/tokmote.mk

thermostat.elf: $(RUNTIME)/virt.ld $(RUNTIME)/runtime.S main.c stand_in.c $(TOKMOTE_LIBRARY)
	$(CC) $(CFLAGS) $(TOKMOTE_INCLUDE) -nostdlib -Wl,--gc-sections -T $^ -lgcc -o $@

.PHONY: run
run: thermostat.elf
	qemu-system-riscv32 -machine virt -bios none -kernel $< -nodefaults -display none -serial stdio
