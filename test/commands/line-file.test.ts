import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { LineFile } from "../../cli/sources/line-file.ts";
import { createTempDirectory } from "../harness/cli.ts";

const RUNS = { seed: 7, numRuns: 60 };

// U+FF5E sorts after an emoji in JavaScript, and before it in SQLite.
const key = fc.tuple(
  fc.constantFrom("1", "2", "3"),
  fc.string({ unit: fc.constantFrom(...'a"\\\n\uff5e😀'), maxLength: 3 }),
);
const compareBytes = (a, b) => Buffer.compare(Buffer.from(a.join("\0")), Buffer.from(b.join("\0")));
const sortedKeys = fc.uniqueArray(key, { selector: String, maxLength: 30 }).map((keys) => keys.sort(compareBytes));
const formatLine = ([at, id], index) =>
  JSON.stringify([id, at, "x".repeat(index % 5 ? 1 : 3000), "", null, null, null, null, null]);

/** Returns the file's text, split after each of `bounds`. */
function splitFile(directory, text, bounds) {
  writeFileSync(join(directory, "rows"), text);
  using file = new LineFile(join(directory, "rows"));
  const offsets = [file.start, ...bounds.map((bound) => file.findOffsetAfter(bound)), file.end];
  return offsets.slice(1).map((to, index) => Buffer.concat([...file.readCanonical(offsets[index], to)]).toString());
}

test("a bound falls right after its row, however the file was saved", async () => {
  const directory = createTempDirectory();
  const fileFormat = fc.record({
    byteOrderMark: fc.constantFrom("", "\ufeff"),
    eol: fc.constantFrom("\n", "\r\n"),
    trailingEolCount: fc.nat(2),
  });
  await fc.assert(
    fc.property(sortedKeys, key, fileFormat, (keys, bound, { byteOrderMark, eol, trailingEolCount }) => {
      const lines = keys.map(formatLine);
      const count = keys.filter((row) => compareBytes(row, bound) <= 0).length;
      const joinLines = (selectedLines) => selectedLines.map((line) => `${line}\n`).join("");
      expect(splitFile(directory, byteOrderMark + lines.join(eol) + eol.repeat(trailingEolCount), [bound])).toEqual([
        joinLines(lines.slice(0, count)),
        joinLines(lines.slice(count)),
      ]);
    }),
    RUNS,
  );
});

test("every byte is in exactly one part, even among junk and rows out of order", async () => {
  const directory = createTempDirectory();
  const lines = fc.array(
    fc.oneof(
      key.map((row) => formatLine(row, 1)),
      fc.constantFrom("junk", "[]"),
    ),
    { maxLength: 30 },
  );
  await fc.assert(
    fc.property(lines, sortedKeys, (allLines, bounds) => {
      const text = allLines.map((line) => `${line}\n`).join("");
      expect(splitFile(directory, text, bounds).join("")).toBe(text);
    }),
    RUNS,
  );
});
