// Runs a UF2 file until the core sleeps, and prints as JSON what rp2040js's own models then show.
// Usage: node pico_probe.mjs DRIVER_URL LIBRARY UF2 PLAN

import { readFileSync } from "node:fs";

const [driver, library, uf2, plan] = process.argv.slice(2);
const { typed, broken, isQuadEnabled } = JSON.parse(plan);
const { Pico } = await import(driver);
const pico = await Pico.flashed(library, readFileSync(uf2));
const { chip } = pico;
const [ssi, xosc] = [0x18000000, 0x40024000].map((address) => chip.findPeripheral(address));

// A broken part never sets bit 31 of its status: STABLE or LOCK.
if (broken) {
  const part = { crystal: xosc, pll: chip.pllSys }[broken];
  const read = part.readUint32.bind(part);
  part.readUint32 = (offset) => read(offset) & 0x7fffffff;
}

// The status registers of a W25Q16JV, which answers each command in the same frame. A write needs
// its enable first, and is then busy for three looks.
const flash = { isQuadEnabled, isWriteEnabled: false, busyFor: 0 };
function answer(frame, bits) {
  const command = frame >>> (bits - 8);
  if (command === 0x05) {
    return flash.busyFor-- > 0 ? 0x03 : 0x00;
  } else if (command === 0x35) {
    return flash.isQuadEnabled ? 0x02 : 0x00;
  } else if (command === 0x06) {
    flash.isWriteEnabled = true;
  } else if (command === 0x01 && bits === 24 && flash.isWriteEnabled) {
    Object.assign(flash, { isQuadEnabled: Boolean(frame & 0x02), busyFor: 3 });
  }
  return 0;
}

// Each word sent to the flash, with the settings in force. Like the real SSI, this takes settings
// only while it is disabled, and data only while it is enabled. The data line reads high while the
// command goes out.
const sentToFlash = [];
const writeSsi = ssi.writeUint32.bind(ssi);
ssi.writeUint32 = (offset, value) => {
  if (offset === 0x60 && ssi.ssienr) {
    sentToFlash.push([value, ssi.crtlr0, ssi.spictlr0]);
    ssi.dr0 = 0xff00 | answer(value, ((ssi.crtlr0 >> 16) & 31) + 1);
  } else if (offset === 0x08 || !ssi.ssienr) {
    writeSsi(offset, value);
  }
};

/** Runs until the core sleeps, and returns how much of the next 10 ms GP25 is high for. */
function ledPercentOnceIdle() {
  if (pico.run(200e6)) {
    throw new Error("The firmware never sleeps.");
  }
  chip.clock.tick(1e6);
  let high = 0;
  for (let microsecond = 0; microsecond < 10_000; microsecond++) {
    chip.clock.tick(1000);
    high += chip.gpio[25].outputEnable && chip.gpio[25].outputValue;
  }
  return Math.round(high / 100);
}

const ledPercent = ["", ...typed].map((text) => {
  pico.send(Buffer.from(text));
  return ledPercentOnceIdle();
});
const [uart] = chip.uart;
const seen = {
  ledPercent,
  output: pico.receive().toString(),
  sentToFlash,
  flashPads: [0x04, 0x08, 0x0c, 0x10, 0x14].map((offset) => chip.readUint32(0x40020000 + offset)),
  xip: [ssi.ssienr, ssi.baudr, ssi.crtlr0, ssi.spictlr0],
  // The stack comes first in RAM, and start-up fills it with one word.
  unusedStack: 4 * new Uint32Array(chip.sram.buffer).findIndex((word) => word !== 0x5ac3a53c),
  vtor: chip.core.VTOR,
  clockHz: chip.clocks.sysFreq,
  uartClockHz: chip.clocks.periFreq,
  baud: uart.baudRate,
  dataBits: uart.wordLength,
  pinFunctions: chip.gpio.slice(0, 2).map((pin) => pin.functionSelect),
  isRxPulledUp: chip.gpio[1].inputEnable && chip.gpio[1].pullupEnabled,
};
console.log(JSON.stringify(seen));
