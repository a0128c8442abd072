# Builds the replay server for an RV32IMC core, from the export in $(TOKMOTE).
# `make run` starts it under QEMU, and then `tokmote replay --on socket://127.0.0.1:4444` reaches it.
TOKMOTE ?= tokmote
SOCKET ?= host=127.0.0.1,port=4444

CC = riscv64-unknown-elf-gcc
AR = riscv64-unknown-elf-ar
CFLAGS = -march=rv32imc -mabi=ilp32 -O2 -ffreestanding -Wall -Wextra

include $(TOKMOTE)/tokmote.mk

server.elf: virt.ld runtime.S main.c $(TOKMOTE_LIBRARY)
	$(CC) $(CFLAGS) $(TOKMOTE_INCLUDE) -nostdlib -Wl,--gc-sections -T $^ -lgcc -o $@

# The emulated core has no atomics and no FPU, so any such instruction would trap.
.PHONY: run
run: server.elf
	qemu-system-riscv32 -machine virt -cpu rv32,a=off,f=off,d=off -bios none -kernel $< \
		-nodefaults -display none -serial chardev:uart \
		-chardev socket,id=uart,$(SOCKET),server=on,wait=off,nodelay=on
