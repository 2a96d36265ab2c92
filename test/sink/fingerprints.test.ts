import { createHash } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { computeFingerprints, parseFingerprintName } from "../../sink/documents/fingerprints.ts";
import { joinLines } from "../../sink/encoding/line.ts";

const SEEDED = { seed: 20270102, numRuns: 300 };
const TIME = "2027-02-28T19:04:05.678Z";

const preferArbitrary = (usual, ...others) => fc.oneof({ arbitrary: usual, weight: 3 * others.length }, ...others);
const withOneChange = (text, characters) =>
  fc
    .tuple(fc.nat(text.length), fc.constantFrom("", ...characters), fc.nat(1))
    .map(([index, character, splitIndex]) => text.slice(0, index) + character + text.slice(index + splitIndex));

const specialText = fc.string({ unit: fc.constantFrom(...'a }{"\\\n\0\x7f,]é\u2028😀\ufffd'), maxLength: 6 });
const nearLimit = fc.tuple(fc.constantFrom("x", "é"), fc.constantFrom(256, 257, 512, 513)).map(([c, n]) => c.repeat(n));
const field = preferArbitrary(fc.constant(null), specialText, nearLimit);
const time = fc.oneof(
  fc.nat(2 * 86_400_000).map((ms) => new Date(Date.parse("2027-02-28") + ms).toISOString()),
  fc.constantFrom(TIME, "2027-02-28T24:00:00.000Z", "2027-02-28T23:59:60.000Z", "2027-02-30T00:00:00.000Z", ""),
  withOneChange(TIME, '0269:/.Z"é'),
);
const detail = preferArbitrary(
  fc.constantFrom(null, "{}", '{"a":"b"}'),
  specialText,
  fc.constantFrom(16_383, 16_384).map((length) => `${"x".repeat(length)}}`),
);
const row = fc.tuple(
  preferArbitrary(fc.uuid(), specialText, nearLimit),
  time,
  specialText,
  specialText,
  field,
  field,
  field,
  field,
  detail,
);

test("fingerprints are those that the format defines, wherever the chunks end", async () => {
  const property = fc.property(fc.array(row, { maxLength: 30, size: "max" }), fc.nat(30), async (rows, splitIndex) => {
    const lines = rows.map((columns) => `${JSON.stringify(columns)}\n`);
    const names = rows.map(([id, at]) => ({ id: /^[ -~]{1,512}$/.test(id) ? id : id.slice(0, 64), at }));
    const hashes = lines.map((line) => createHash("sha256").update(line).digest("hex").slice(0, 32));
    const chunks = [lines.slice(0, splitIndex), lines.slice(splitIndex)].map((chunkLines) =>
      Buffer.from(chunkLines.join("")),
    );
    expect(Buffer.from(joinLines(await computeFingerprints(chunks))).toString()).toBe(
      names.map(({ id, at }, index) => `${JSON.stringify([at, id, hashes[index]])}\n`).join(""),
    );
  });
  await fc.assert(property, SEEDED);
});

test("a line damaged in a file still gives a readable fingerprint, and another one", async () => {
  const line = JSON.stringify(["id", TIME, "ada", "note.update", null, null, null, null, null]);
  for (let index = 0; index < line.length; index++) {
    for (const character of ["", "{", '"', "\\", " "].filter((other) => other !== line[index])) {
      const damaged = line.slice(0, index) + character + line.slice(index + 1);
      const [validFingerprint, fingerprint] = await computeFingerprints([Buffer.from(`${line}\n${damaged}\n`)]);
      expect(fingerprint).not.toBe(validFingerprint);
      expect(parseFingerprintName(fingerprint), damaged).toEqual({ id: expect.any(String), at: expect.any(String) });
    }
  }
});
