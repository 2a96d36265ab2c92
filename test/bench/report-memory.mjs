// Loaded into each command that is timed. On Linux, maxRSS would count the benchmark's own memory, from the fork.
import { readFileSync } from "node:fs";

const readPeakKb = () =>
  process.platform === "linux"
    ? /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]
    : process.resourceUsage().maxRSS;

process.on("exit", () => console.error("maxRSS", readPeakKb()));
