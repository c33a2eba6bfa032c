// A clock for Slurm and the portal that runs at the usual speed, and can be put forward.
import { copyFileSync, existsSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export class Clock {
  /** A program that has these in its environment follows this clock. */
  readonly variables: Record<string, string>;
  private readonly file: string;
  private offset = 0;

  constructor(folder: string) {
    const library = readdirSync("/usr/lib").map((it) => `/usr/lib/${it}/faketime/libfaketimeMT.so.1`).find(existsSync);
    if (!library) throw new Error("The benchmark needs libfaketime: apt-get install libfaketime");
    // The lab sees only /tmp of this machine.
    const copy = join(folder, "libfaketime.so");
    copyFileSync(library, copy);
    this.file = join(folder, "clock");
    this.variables = { LD_PRELOAD: copy, FAKETIME_TIMESTAMP_FILE: this.file, FAKETIME_NO_CACHE: "1", FAKETIME_DONT_FAKE_MONOTONIC: "1", NO_FAKE_STAT: "1" };
    this.advanceTo(0);
  }

  get assignments(): string[] {
    return Object.entries(this.variables).map((pair) => pair.join("="));
  }

  /** In seconds of Unix time. It never goes back. */
  advanceTo(time: number): void {
    this.offset = Math.max(this.offset, Math.ceil(time - Date.now() / 1000));
    writeFileSync(`${this.file}.new`, `+${this.offset}\n`);
    renameSync(`${this.file}.new`, this.file);
  }
}
