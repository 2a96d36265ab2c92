import assert from "node:assert";
import { Authority } from "../harness/authority.ts";
import { getRelativeDay } from "../harness/days.ts";
import { Benchmark } from "./benchmark.ts";
import { compareTimeRatio } from "./ratios.ts";

/** Timestamps each daily run with a loopback authority, and then times the verification of the timestamps. */
async function measureStampedDays(days, authority) {
  return Benchmark.with({ rows: 100 * days, days }, async (bench) => {
    await bench.log.configureWitness({
      WITNESS_SINCE: getRelativeDay(-1 - days),
      WITNESS_TIMESTAMP_URL: authority.url,
    });
    for (let offset = -days; offset < 0; offset++) {
      authority.time = `${getRelativeDay(offset)}T03:00:05Z`;
      await bench.fireCron("daily", `${getRelativeDay(offset)}T03:00:00Z`);
    }
    assert.equal((await bench.log.sink.list("timestamps/")).length, days);
    const args = ["verify", "--until", bench.window.until, "--timestamp-ca", authority.rootFile];
    return (await bench.time([() => bench.cli(args)]))[0];
  });
}

export async function measureTimestamps() {
  const authority = new Authority();
  await authority.start();
  try {
    const [few, many] = [await measureStampedDays(20, authority), await measureStampedDays(200, authority)];
    return [compareTimeRatio("`verify --timestamp-ca`, 200 days", 12, many, few, "20 days")];
  } finally {
    await authority.stop();
  }
}
