import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BODY_MAX_BYTES, EXPORT_FAILED } from "../../workers/contract/limits.ts";
import { readBatches, readRows, toJsonLines } from "./read-file.ts";

const HEADER = "at,actor,action,folder,target,detail";
const LINES = [
  '2024-03-04T05:06:07Z,zoë,note.create,hr/pay,"a, b","{""title"":""Q1; 🎉""}"',
  "2024-03-25T23:59:59Z,ada lovelace,sign.in,,,",
];
const CSV = `${[HEADER, ...LINES].join("\n")}\n`;
const EVENTS = [
  {
    at: "2024-03-04T05:06:07Z",
    actor: "zoë",
    action: "note.create",
    folder: "hr/pay",
    target: "a, b",
    detail: { title: "Q1; 🎉" },
  },
  { at: "2024-03-25T23:59:59Z", actor: "ada lovelace", action: "sign.in", folder: null, target: null, detail: null },
];
const JSONL = toJsonLines(EVENTS);
const ROW = { at: "2024-03-04T05:06:07Z", actor: "ada", action: "note.create" };

// The ids are pinned: if they changed, a file imported by an earlier version would be added again.
const EXPECTED_ROWS = [
  {
    id: "aud_eb78c065-4bf5-8471-afac-a8c77afa1213",
    at: "2024-03-04T05:06:07.000Z",
    actor: "zoë",
    action: "note.create",
    folder: "hr/pay",
    target: "a, b",
    detail: '{"title":"Q1; 🎉"}',
  },
  {
    id: "aud_aa1d2686-6fc4-8e80-827c-18a5700c38fc",
    at: "2024-03-25T23:59:59.000Z",
    actor: "ada lovelace",
    action: "sign.in",
  },
];

const withDelimiter = (delimiter) => CSV.replace(/,(?! b)/g, delimiter);
const toStoredRow = (event) => ({ ...event, detail: event.detail && JSON.stringify(event.detail) });

describe("every variant of a file yields the same rows", () => {
  test.each(
    Object.entries({
      "as plain CSV": CSV,
      "with a byte order mark": `\ufeff${CSV}`,
      "with CRLF": CSV.replaceAll("\n", "\r\n"),
      "with CR alone": CSV.replaceAll("\n", "\r"),
      "with no last line break": CSV.trimEnd(),
      "with semicolons": withDelimiter(";"),
      "with tabs": withDelimiter("\t"),
      "with pipes": withDelimiter("|"),
      "with spaces around cells": withDelimiter(" , "),
      "with its header in other case and spacing": CSV.replace(HEADER, ' AT ,Actor,"ACTION ", Folder,Target,De tail'),
      "with blank lines and empty rows": `\n\n${CSV.replaceAll("\n", "\n\n,,,,,\n  \n")}`,
      "with a title above the header": `Audit report, March\nFolder,hr\n\n${CSV}`,
      "with a spreadsheet's sep= line": `sep=;\r\n${withDelimiter(";")}`,
      "with empty columns at the right": CSV.replaceAll("\n", ",,\n"),
      "with a row's empty last cells omitted": CSV.replace(",,,\n", "\n"),
      "as two concatenated files": LINES.map((line) => `\ufeff${HEADER}\r\n${line}\r\n`).join(""),
      "with SQLite's times": CSV.replace(/T(\d.*?)Z/g, " $1"),
      "as JSON Lines": JSONL,
      "as JSON Lines from Windows": `\ufeff${JSONL.replaceAll("\n", "\r\n\r\n")}`,
      "as a JSON array on one line": JSON.stringify(EVENTS),
      "as an indented JSON array": `\ufeff${JSON.stringify(EVENTS, null, 2).replaceAll("\n", "\r\n")}`,
      "as jq prints objects": EVENTS.map((event) => JSON.stringify(event, null, 2)).join("\n"),
      "as wrangler prints two statements": JSON.stringify(
        EVENTS.map((event) => ({ results: [toStoredRow(event)], success: true, meta: { duration: 0 } })),
        null,
        2,
      ),
      "as an array with a million blank lines": JSON.stringify(EVENTS).replace("},{", `},${"\n".repeat(1_100_000)}{`),
      "as CloudTrail wraps records": JSON.stringify({ Records: EVENTS }),
    }),
  )("%s", async (_, content) => {
    expect(await readRows(content)).toEqual(EXPECTED_ROWS);
  });

  test("for any chunk boundaries", async () => {
    const text = fc.string({ unit: fc.constantFrom(...'a🎉é"\\,;[]{}\r\n\0 '), minLength: 1 });
    const quoteCell = (value) => `"${value.replaceAll('"', '""')}"`;
    const property = fc.property(
      fc.array(text, { minLength: 1 }),
      fc.integer({ min: 1, max: 9 }),
      async (targets, chunkBytes) => {
        // Format detection buffers the start of the file, so the wide rows move the generated ones past that buffer.
        const wide = Array.from({ length: 130 }, () => "w".repeat(512));
        const events = [...wide, ...targets].map((target) => ({ ...ROW, target }));
        const csv = `at,actor,action,target\r\n${events.map((event) => `${Object.values(event).map(quoteCell)}\r\n`).join("")}`;
        for (const content of [csv, toJsonLines(events), JSON.stringify(events)]) {
          const rows = await readRows(content, { chunkBytes: 100 + chunkBytes });
          expect(rows.slice(wide.length).map((row) => row.target)).toEqual(targets);
        }
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 12 });
  });

  test("a later, wider header does not hide the rows above it", async () => {
    const joined = `at,actor,action\n2024-01-01,ada,first\n${CSV}`;
    await expect(readRows(joined)).rejects.toThrow("line 4: The row has 6 cells and the header 3.");
  });
});

describe("a file is rejected with its line and cause", () => {
  const longCsv = `${HEADER}\n${`${LINES[1]}\n`.repeat(2000)}`;
  test.each([
    [
      "Windows-1252",
      Buffer.from(`${HEADER}\n${LINES[1]}\n2024-01-01,zoë,x\n`, "latin1"),
      "line 3: The file is not UTF-8",
    ],
    [
      "Windows-1252 on a late line",
      Buffer.from(`${longCsv}2024-01-01,zoë,x\n`, "latin1"),
      "line 2002: The file is not UTF-8",
    ],
    ["UTF-16", Buffer.from(`\ufeff${CSV}`, "utf16le"), "line 1: The file is not UTF-8"],
    [
      "UTF-16 with no byte order mark",
      Buffer.from(`${HEADER}\n${LINES[1]}\n`, "utf16le"),
      "line 1: The file is not UTF-8",
    ],
    ["an ambiguous date", `${CSV}01/02/2024,ada,x\n`, 'line 4: at "01/02/2024" is ambiguous'],
    ["one error with many values", `${CSV}01/02/2024,a,x\n01/03/2024,a,x\n`, 'line 4 (and 1 other): at "01/02/2024"'],
    [
      "an error below a cell of two lines",
      `Title\n${HEADER}\n2024-01-01,a,x,,"1\n2"\n2024-01-01,,x\n`,
      "line 5: actor is empty",
    ],
    ["a future time", `${CSV}2999-01-01,ada,x\n`, "line 4: at lies in the future"],
    ["an invalid folder", `${CSV}2024-01-01,ada,x,/hr\n`, "line 4: folder must be a path"],
    ["a detail of plain text", `${CSV}2024-01-01,ada,x,,,hello\n`, "line 4: detail must be a JSON object"],
    [
      "a detail that is too large",
      toJsonLines([ROW, { ...ROW, note: "x".repeat(17_000) }]),
      "line 2: detail must be at most",
    ],
    [
      "a detail nested too deep",
      `${JSONL}${JSON.stringify(ROW).slice(0, -1)},"a":${"[".repeat(1e5)}${"]".repeat(1e5)}}`,
      "line 3: detail must nest",
    ],
    ["an open quote", `${CSV}2024-01-01,"ada,x\n`, "line 4: A quote is opened and never closed"],
    ["a quote inside a cell", `${CSV}2024-01-01,ada,27" screen\n`, "line 4: A quote is misplaced"],
    ["a row of 3 million commas", `${CSV}${",".repeat(3_000_000)}`, "line 4: The row exceeds"],
    [
      "an error below many blank lines",
      `${"\n".repeat(1e5)}${CSV}${",\r\n".repeat(1e6)},,x\n`,
      "line 1100004: actor is",
    ],
    [
      "an error in a one-line array",
      JSON.stringify([ROW, { ...ROW, actor: "" }]),
      /line 1, record 2: .*--default actor=.*--rejects/s,
    ],
    ["a list as target", toJsonLines([{ ...ROW, target: [{ id: "a" }] }]), "as in --map target=target.0.id,"],
    ["an unterminated row", `${JSONL}{"a":"${"x".repeat(1_100_000)}`, "line 3: The row exceeds"],
    ["CSV truncated in mid-row", `${CSV}2024-01-01,ada,note.up`, "The file seems cut short"],
    ["JSON Lines truncated in mid-row", JSONL.slice(0, -9), "line 2: The row is not valid JSON"],
    ["an array truncated between rows", JSON.stringify(EVENTS).slice(0, -1), "line 1: The JSON is truncated"],
    ["an array with a stray value", `[\n${JSON.stringify(ROW)},\n7\n]`, "line 3: A row must be a JSON object"],
    ["text above JSON", `> app@1.0.0 dump\n\n${JSON.stringify(EVENTS, null, 2)}`, "line 3: JSON begins here"],
    ["an export that failed", `${CSV}${EXPORT_FAILED}`, "The file is an export that failed midway"],
    [
      "one id for two events",
      toJsonLines([
        { id: 1, ...ROW },
        { id: 1, ...ROW, actor: "bo" },
      ]),
      "line 2: The id is also on line 1",
    ],
    [
      "unknown columns",
      "when,who,what\n2024-01-01,ada,x\n",
      '--map actor=COLUMN. The unused columns are "when", "who", "what"',
    ],
    ["two columns of one name", "at,actor,Actor,action\n2024-01-01,a,b,x\n", 'line 2: Two columns are named "actor"'],
    [
      "thousands of duplicate columns",
      `at,actor,action${",a".repeat(20_000)}\n2024-01-01,a,x${",1".repeat(20_000)}\n`,
      "line 2: detail must be at most",
    ],
    ["a header alone", `${HEADER}\n`, "The file has no rows"],
    ["an empty file", "", "The file has no rows"],
  ])("%s", async (_, content, message) => {
    await expect(readRows(content)).rejects.toThrow(message);
  });
});

describe("quotes", () => {
  const NOTES = ['"see below', "fine", 'screen 27"', "ok"];

  test.each([
    ["tabs", "at\tactor\taction\tnote", (note) => `2024-01-01\tada\tx\t${note}`],
    ["commas, before the time", "note,at,actor,action", (note) => `${note},1704164645,ada,x`],
    ["pipes, in short rows", "at|actor|action|note|more", (note) => `2 Jan 2024|ada|x|${note}`],
    ["no time", "actor,action,note", (note) => `ada,x,${note}`],
  ])("two stray quotes do not merge rows, with %s", async (_, header, formatRow) => {
    for (const notes of [NOTES, NOTES.toSpliced(1, 1)]) {
      const file = `${[header, ...notes.map(formatRow)].join("\n")}\n`;
      await expect(readRows(file, { asNew: true })).rejects.toThrow(/line 2: A quote opens a cell.*--quotes text/);
      const rows = await readRows(file, { asNew: true, quotes: "text" });
      expect(rows.map(({ detail }) => JSON.parse(detail).note)).toEqual(notes);
      expect(await readRows(file, { asNew: true, quotes: "cells" })).toHaveLength(2);
    }
  });

  test("a cell of several lines is read with its commas and dates", async () => {
    const note = "one, two, three, four, five\nsee 2024-01-02, or a, b, c\nend";
    const [row] = await readRows(`action,at,note,updated,actor\nx,2024-01-01,"${note}",2024-01-03,ada\n`);
    expect(JSON.parse(row.detail).note).toBe(note);
  });
});

describe("ids", () => {
  const readIds = async (events, options = {}) => (await readRows(toJsonLines(events), options)).map((row) => row.id);

  test("identical events get distinct ids, and keep their ids when the file grows", async () => {
    const ids = await readIds([ROW, ROW]);
    expect(new Set(ids).size).toBe(2);
    expect((await readIds([{ ...ROW, at: "2024-01-01", actor: "bo" }, ROW, ROW, ROW])).slice(1, 3)).toEqual(ids);
  });

  test("a row that repeats an id and its content is one event", async () => {
    expect(await readIds([1, 2, 1].map((id) => ({ id, ...ROW })))).toEqual(["1", "2"]);
  });

  test("a row with no time gets a different id from an identical row in another file", async () => {
    const createSignIn = (actor) => ({ actor, action: "sign.in" });
    const firstFileIds = await readIds([createSignIn("ada"), createSignIn("bo")], { asNew: true });
    expect(await readIds([createSignIn("ada"), createSignIn("bo")], { asNew: true })).toEqual(firstFileIds);
    expect(await readIds([createSignIn("ada"), createSignIn("cy")], { asNew: true })).not.toContain(firstFileIds[0]);
  });

  test("a canonical line keeps its target, which its digest covers", async () => {
    const line = ["7", "2024-03-04T05:06:07.000Z", "ada", "x", null, "/?password=hunter2", null, null, null];
    expect(await readRows(toJsonLines([line]))).toMatchObject([{ target: line[5], moved: true }]);
  });

  test("a secret is neither sent nor hashed into an id", async () => {
    const [[one], [other]] = await Promise.all(
      ["hunter2", "swordfish"].map((password) =>
        readRows(toJsonLines([{ ...ROW, target: `/?password=${password}`, password }])),
      ),
    );
    expect(one).toEqual(other);
    expect(one.target).toBe("/?password=[redacted]");
    expect(one.detail).toBe('{"password":"[redacted]"}');
  });
});

test("wide rows are sent in requests under BODY_MAX_BYTES", async () => {
  const batches = await readBatches(toJsonLines(Array(400).fill({ ...ROW, note: '"'.repeat(8000) })));
  expect(batches.flat()).toHaveLength(400);
  for (const batch of batches) expect(Buffer.byteLength(JSON.stringify(batch))).toBeLessThan(BODY_MAX_BYTES);
});
