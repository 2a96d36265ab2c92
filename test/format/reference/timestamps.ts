// The page's "Timestamps". OpenSSL reads the replies.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { addDays } from "./rows.ts";

/** What the seal's timestamp shows: `ms`, when an authority under `caFile` saw it, or that it `isForAnother` seal. */
function readTimestamp({ sink, caFile }, seal) {
  const reply = sink.get(`timestamps/${seal.day}.tsr`);
  if (!reply) return {};
  const directory = mkdtempSync(join(tmpdir(), "signpost-audit-"));
  try {
    writeFileSync(join(directory, "reply"), reply);
    const ts = (...args) =>
      spawnSync("openssl", ["ts", "-in", join(directory, "reply"), ...args], { encoding: "utf8" });
    const ms = Date.parse(/^Time stamp: (.*)$/m.exec(ts("-reply", "-text").stdout)?.[1]);
    const { status, stderr } = ts(
      "-verify",
      "-digest",
      seal.hash,
      "-CAfile",
      caFile,
      "-attime",
      `${Math.floor(ms / 1000)}`,
    );
    return status === 0 ? { ms } : { isForAnother: stderr.includes("message imprint mismatch") };
  } finally {
    rmSync(directory, { recursive: true });
  }
}

/** `first` is the chain's first seal, and `next` the next day's. Either may be null. */
export function isUnstamped(log, seal, { first, next }) {
  const isInTime = ({ ms }) => ms <= Date.parse(addDays(seal.day, 3));
  const own = readTimestamp(log, seal);
  const isExempt = [seal, first ?? seal].every(({ witnessSince }) => seal.day < witnessSince) && !own.isForAnother;
  return !(isExempt || isInTime(own) || (next?.prev === seal.hash && isInTime(readTimestamp(log, next))));
}
