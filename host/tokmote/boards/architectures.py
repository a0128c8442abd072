"""The processor families. Each has a folder of its name under firmware/runtime."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    """How to compile for, emulate and analyse one processor family."""

    gcc: str
    gcc_flags: tuple[str, ...]
    clang_flags: tuple[str, ...]
    linker_emulation: str
    elf_machine: str
    emulator: str
    icount_shift: int  # an emulated instruction takes 2 ** this nanoseconds
    entry: str  # the first function with a stack
    interrupt_entry: str


ARCHITECTURES = {
    "cortex-m": Architecture(
        gcc="arm-none-eabi-gcc",
        gcc_flags=(),
        # The last two call memcpy by its plain name, and size enums as GCC does.
        clang_flags=("--target=arm-none-eabi", "-meabi", "gnu", "-fshort-enums"),
        linker_emulation="armelf",
        elf_machine="EM_ARM",
        emulator="qemu-system-arm",
        icount_shift=8,  # so that an instruction is at least four ticks of any board's timer
        entry="cpu_reset_handler",
        interrupt_entry="link_interrupt",
    ),
    "riscv": Architecture(
        gcc="riscv64-unknown-elf-gcc",
        gcc_flags=("-misa-spec=2.2",),  # that version's base set has the CSR instructions
        clang_flags=("--target=riscv32-unknown-elf",),
        linker_emulation="elf32lriscv",
        elf_machine="EM_RISCV",
        emulator="qemu-system-riscv32",
        icount_shift=0,  # minstret counts nanoseconds in QEMU 7.2, so make each one instruction
        entry="cpu_start",
        interrupt_entry="cpu_interrupt_handler",
    ),
}
