// Builds the engine as WebAssembly, into a module that any runtime or bundler can import.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const TARGET = "wasm32-unknown-unknown";
const here = fileURLToPath(new URL(".", import.meta.url));
const native = join(here, "..", "native");
const built = join(native, "target");

/**
 * @param {string} program
 * @param {string[]} args
 */
function run(program, ...args) {
  // `npm pack` prints the tarball's name, so nothing else goes to standard output.
  return execFileSync(program, args, { cwd: native, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

// A compiler that has the target already, where rustup cannot add it.
if (process.env.WASM_RUSTC) process.env.RUSTC = process.env.WASM_RUSTC;
if (!existsSync(run(process.env.RUSTC ?? "rustc", "--print", "target-libdir", "--target", TARGET).trim())) {
  run("rustup", "target", "add", TARGET);
}
run("cargo", "build", "--release", "--locked", "--target", TARGET, "--target-dir", built);
const wasm = readFileSync(join(built, TARGET, "release", "_native.wasm"));
mkdirSync(join(here, "dist"), { recursive: true });
writeFileSync(join(here, "dist", "wasm.js"), `export const WASM = "${wasm.toString("base64")}";\n`);
writeFileSync(join(here, "dist", "wasm.d.ts"), "export const WASM: string;\n");
