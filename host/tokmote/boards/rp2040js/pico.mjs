// A Raspberry Pi Pico, made from the RP2040 of rp2040js.

import { join } from "node:path";
import { pathToFileURL } from "node:url";

import { enterBoot2, loadUf2 } from "./boot_rom.mjs";
import { SysTick } from "./systick.mjs";

const HARD_FAULT = 3;
const SLICE = 1000; // instructions between visits to the UART and the other timers

class Fault extends Error {}

/** rp2040js only logs a bad address or instruction. Make it throw a Fault. */
function throwOnFaults(chip) {
  const complain = (source, message) => {
    if (source === "RP2040" || source === "CortexM0Core") {
      throw new Fault(message);
    }
    console.error(`${source}: ${message}`);
  };
  chip.logger = { debug() {}, info() {}, warn: complain, error: complain };
  chip.onBreak = () => complain("CortexM0Core", "a breakpoint or an undefined instruction");
}

export class Pico {
  #input = Buffer.alloc(0);
  #output = [];

  /**
   * Returns a Pico that is about to boot `uf2`. `library` is the folder of rp2040js.
   * Each instruction advances SysTick by `perInstruction` ticks, and by `perCycle` for each cycle.
   */
  static async flashed(library, uf2, perInstruction = 0, perCycle = 1) {
    const { RP2040 } = await import(pathToFileURL(join(library, "dist", "esm", "index.js")));
    const chip = new RP2040();
    loadUf2(chip, uf2);
    enterBoot2(chip);
    return new Pico(chip, perInstruction, perCycle);
  }

  constructor(chip, perInstruction, perCycle) {
    this.chip = chip;
    this.perInstruction = perInstruction;
    this.perCycle = perCycle;
    this.sysTick = new SysTick(chip);
    throwOnFaults(chip);
    chip.uart[0].onByte = (byte) => this.#output.push(byte);
  }

  /** Queues bytes for UART0. They wait for room in its FIFO, so none is lost. */
  send(bytes) {
    this.#input = Buffer.concat([this.#input, bytes]);
  }

  /** Returns what UART0 has sent since the last call. */
  receive() {
    return Buffer.from(this.#output.splice(0));
  }

  /** Runs about that many instructions. Returns false if the core sleeps with nothing to wake it. */
  run(instructions) {
    const { core, clock } = this.chip;
    for (let done = 0; done < instructions; done += SLICE) {
      // Left asleep, rp2040js would miss a pending interrupt, and take a new one while masked.
      const wasAsleep = core.waiting;
      core.waiting = false;
      this.#fillFifo();
      if (wasAsleep && !(core.pendingInterrupts & core.enabledInterrupts)) {
        core.waiting = true;
        return false;
      }
      const before = core.cycles;
      this.#runSlice();
      clock.tick(((core.cycles - before) * 1e9) / this.chip.clkSys);
    }
    return true;
  }

  #fillFifo() {
    const uart = this.chip.uart[0];
    let count = 0;
    while (count < this.#input.length && uart.enabled && !uart.rxFIFO.full) {
      uart.feedByte(this.#input[count++]);
    }
    if (count > 0) {
      this.#input = this.#input.subarray(count);
    }
  }

  #runSlice() {
    const { chip, sysTick, perInstruction, perCycle } = this;
    const { core } = chip;
    try {
      for (let count = 0; count < SLICE && !core.waiting; count++) {
        sysTick.advance(perInstruction + perCycle * core.executeInstruction());
      }
    } catch (error) {
      if (!(error instanceof Fault)) {
        throw error;
      }
      this.#takeHardFault(error);
    }
  }

  /** Enters the fault handler. Like the silicon, the core locks up if that faults as well. */
  #takeHardFault(fault) {
    const { core } = this.chip;
    core.PC -= 2; // back to the instruction that faulted
    const lockup = `The core locked up at 0x${core.PC.toString(16)}: ${fault.message}.`;
    if (core.IPSR === HARD_FAULT) {
      throw new Error(lockup);
    }
    try {
      core.exceptionEntry(HARD_FAULT);
    } catch {
      throw new Error(`${lockup} It ran out of stack, so raise stack_size in its board.toml.`);
    }
    core.enabledInterrupts = 0; // none can interrupt a fault handler
  }
}
