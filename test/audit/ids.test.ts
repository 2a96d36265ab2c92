import { createCipheriv } from "node:crypto";
import { expect, test } from "vitest";
import { createAuditIdGenerator, withIds } from "../../workers/contract/ids.ts";
import { redact } from "../../workers/contract/redact.ts";

const UUID_V7 = /^aud_[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;
const START_MS = Date.parse("2027-01-02T03:04:05.678Z");

/** A generator with a settable clock, and an AES-CTR keystream as its seeded random source. */
function createSeededGenerator() {
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(16, 1), Buffer.alloc(16));
  const clock = { timeMs: START_MS };
  let [pool, offset] = [new BigUint64Array(0), 0];
  const fillRandom = (words) => {
    if (offset === pool.length)
      [pool, offset] = [new BigUint64Array(new Uint8Array(cipher.update(Buffer.alloc(32_768))).buffer), 0];
    for (let index = 0; index < words.length; index++) words[index] = pool[offset++];
  };
  return { clock, generateId: createAuditIdGenerator(() => clock.timeMs, fillRandom) };
}

const parseTimeMs = (id) => Number.parseInt(id.slice(4, 17).replace("-", ""), 16);

/** The 122 bits that are neither version nor variant. */
function parseValue(id) {
  const uuid = BigInt(`0x${id.slice(4).replaceAll("-", "")}`);
  return ((uuid >> 80n) << 74n) | (BigInt.asUintN(12, uuid >> 64n) << 62n) | BigInt.asUintN(62, uuid);
}

const findInvalidIds = (ids) => ids.filter((id, index) => !UUID_V7.test(id) || id <= (ids[index - 1] ?? ""));

test("20,000 ids of one millisecond ascend strictly, and stay close to the clock", () => {
  const { generateId } = createSeededGenerator();
  const ids = Array.from({ length: 20_000 }, generateId);
  expect(findInvalidIds(ids)).toEqual([]);
  expect(parseTimeMs(ids[0])).toBe(START_MS);
  expect(parseTimeMs(ids.at(-1)) - START_MS).toBeLessThan(30);
});

test("ids ascend while the clock goes backwards, and follow it again once it has caught up", () => {
  const { clock, generateId } = createSeededGenerator();
  const ids = [0, 0, -1, -3_600_000, 0, 1, 0, 1, -START_MS, 60_000].map((offsetMs) => {
    clock.timeMs = START_MS + offsetMs;
    return generateId();
  });
  expect(findInvalidIds(ids)).toEqual([]);
  expect(parseTimeMs(ids.at(-1))).toBe(START_MS + 60_000);
});

test.each([
  ["zeros", 0n, START_MS],
  ["zeros", 0n, 0],
  ["ones", 2n ** 64n - 1n, START_MS],
])("ids are valid and ascend when the random source gives only %s (%s) at time %s", (_name, word, timeMs) => {
  const generateId = createAuditIdGenerator(
    () => timeMs,
    (words) => words.fill(word),
  );
  expect(findInvalidIds(Array.from({ length: 1000 }, generateId))).toEqual([]);
});

test("a sequence that overflows carries into the timestamp", () => {
  const maxWord = 2n ** 64n - 1n;
  const generateId = createAuditIdGenerator(
    () => START_MS,
    (words) => words.set([15n, maxWord, maxWord, maxWord]),
  );
  const ids = Array.from({ length: 200 }, generateId);
  expect(findInvalidIds(ids)).toEqual([]);
  expect(parseTimeMs(ids.at(-1))).toBe(START_MS + 3);
});

test("creating a generator reads neither the clock nor the random source", () => {
  expect(() => createAuditIdGenerator(expect.unreachable, expect.unreachable)).not.toThrow();
});

test("withIds keeps an event's own id, and the new ones ascend across calls", () => {
  const [first, own, second] = withIds([{}, { id: "own" }, { id: null }]);
  expect(own.id).toBe("own");
  expect(findInvalidIds([first, second, ...withIds([{}, {}])].map(({ id }) => id))).toEqual([]);
});

test("the redactor keeps an id in a detail, even one of digits alone", () => {
  const ids = [createSeededGenerator().generateId(), "aud_01944111-4111-7111-8111-411111111111"];
  const detail = { id: ids[0], causedBy: ids, message: `retry of ${ids.join(" and ")}` };
  expect(redact(detail)).toEqual(detail);
});

/**
 * Samples the gap between two visible ids with `hiddenCount` ids between them. `relative` divides it by the
 * millisecond's scale, which it estimates from 8 earlier gaps between adjacent visible ids.
 */
function sampleGaps({ clock, generateId }, hiddenCount, { elapsedMs = 0, sampleCount = 600 } = {}) {
  const samples = { absolute: [], relative: [] };
  for (let sample = 0; sample < sampleCount; sample++) {
    clock.timeMs += 1000;
    const visible = Array.from({ length: 9 }, () => parseValue(generateId()));
    const maxStep = Math.max(...visible.slice(1).map((value, index) => Number(value - visible[index])));
    for (let index = 0; index < hiddenCount; index++) generateId();
    clock.timeMs += elapsedMs;
    const gap = Number(parseValue(generateId()) - visible.at(-1));
    samples.absolute.push(gap);
    samples.relative.push(gap / maxStep);
  }
  return samples;
}

/** The accuracy of the best threshold between two samples of equal size. 0.5 is a guess. */
function measureAccuracy(left, right) {
  const steps = [...left.map((value) => [value, 1]), ...right.map((value) => [value, -1])].sort(([a], [b]) => a - b);
  let [difference, maxDifference] = [0, 0];
  for (const [, step] of steps) {
    difference += step;
    maxDifference = Math.max(maxDifference, Math.abs(difference));
  }
  return 0.5 + maxDifference / left.length / 2;
}

// Uniform steps of a fixed size would score 0.75 with one hidden id, and 1 with ten.
test.each([
  [1, "absolute", 0.6],
  [10, "absolute", 0.7],
  [100, "absolute", 0.77],
  [1, "relative", 0.68],
  [10, "relative", 0.92],
])("%i hidden ids are detected from the %s gap with an accuracy below %f", (hiddenCount, measure, maxAccuracy) => {
  const generator = createSeededGenerator();
  const [without, withHidden] = [0, hiddenCount].map((count) => sampleGaps(generator, count));
  expect(measureAccuracy(without[measure], withHidden[measure])).toBeLessThan(maxAccuracy);
});

test("a gap between ids of different milliseconds does not depend on the hidden ids", () => {
  const generator = createSeededGenerator();
  const [without, withHidden] = [0, 30].map((count) => sampleGaps(generator, count, { elapsedMs: 1 }));
  // The 1% critical value of the Kolmogorov-Smirnov test, for two samples of 600.
  expect(measureAccuracy(without.absolute, withHidden.absolute)).toBeLessThan(0.5 + 0.094 / 2);
});
