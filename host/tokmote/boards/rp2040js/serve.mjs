// Runs a UF2 file on an emulated Pico, whose UART0 is the latest connection to a listening socket.
// Usage: node serve.mjs LIBRARY UF2 TICKS_PER_INSTRUCTION TICKS_PER_CYCLE

import { readFileSync } from "node:fs";
import { createServer } from "node:net";

import { Pico } from "./pico.mjs";

const BURST = 100_000; // instructions between visits to the socket

process.on("uncaughtException", (error) => {
  console.error(error.message);
  process.exit(1);
});

const [library, uf2, ...numbers] = process.argv.slice(2);
const ticks = numbers.map(Number);
const pico = await Pico.flashed(library, readFileSync(uf2), ...ticks);
let line = null;
let isAwake = false;

function runBurst() {
  isAwake = pico.run(BURST);
  const output = pico.receive();
  if (output.length > 0 && line.writable) {
    line.write(output);
  }
  if (isAwake) {
    setImmediate(runBurst);
  }
}

/** While the core sleeps nothing is scheduled, so an idle Pico costs no time. */
function wake() {
  if (!isAwake) {
    runBurst();
  }
}

// The Pico starts with the first connection, so that none of its output is lost.
const server = createServer({ noDelay: true }, (socket) => {
  line = socket;
  socket.on("error", () => socket.destroy()); // like pulling the cable
  socket.on("data", (bytes) => {
    pico.send(bytes);
    wake();
  });
  wake();
});
server.listen(0, "127.0.0.1", () => {
  console.error(`waiting for connection on: 127.0.0.1:${server.address().port}`); // as QEMU does
});
