import { describe, expect, test } from "vitest";
import { useLog } from "../harness/use-log.ts";
import { readRows, toJsonLines } from "./read-file.ts";
import { importInProcess } from "./run-import.ts";

const createEvents = (count, getSecond = (index) => index >> 3) =>
  Array.from({ length: count }, (_, index) => ({
    at: 1709528767 + getSecond(index),
    actor: "ada",
    action: "step",
    target: String(index),
  }));
const getTargets = (rows) => rows.map(({ target }) => target);
const sortAsStored = (rows) => rows.toSorted((a, b) => (`${a.at} ${a.id}` < `${b.at} ${b.id}` ? -1 : 1));

describe("generated ids sort chronologically", () => {
  const events = createEvents(40);
  const microsecondEvents = events.map((event, index) => ({ ...event, at: `2024-03-04T05:06:07.1231${10 + index}Z` }));

  test.each([
    ["oldest first", events],
    ["newest first", events.toReversed()],
    ["pages that are each newest first", [...events.slice(0, 16).reverse(), ...events.slice(16).reverse()]],
    ["one timestamp", createEvents(40, () => 0)],
    ["one timestamp in several batches", createEvents(2100, () => 0)],
    ["microseconds in any order", microsecondEvents.map((_, index) => microsecondEvents[(index * 7) % 40])],
    [
      "epoch microseconds, newest first",
      events.map((event, index) => ({ ...event, at: 1709528767123100 + index })).reverse(),
    ],
  ])("%s", async (_, input) => {
    expect(getTargets(sortAsStored(await readRows(toJsonLines(input))))).toEqual(
      getTargets(createEvents(input.length)),
    );
  });

  test("with --as-new, a newest-first file is sent oldest first, with ascending ids", async () => {
    const input = createEvents(1100);
    const rows = await readRows(toJsonLines(input.toReversed()), { asNew: true });
    expect(getTargets(rows)).toEqual(getTargets(input));
    expect(rows.map(({ id }) => id)).toEqual(rows.map(({ id }) => id).sort());
  });
});

describe("importing again", () => {
  const log = useLog();
  const readStored = () => log.runSql("SELECT * FROM audit_log WHERE action != 'audit.import' ORDER BY at, id");

  const importEvents = async (events, ...args) =>
    JSON.parse(await importInProcess(log, toJsonLines(events), "--json", ...args));

  test("exports that overlap inside one second add each row once, in order", async () => {
    const events = createEvents(24);
    await importEvents(events.slice(4, 19).filter((_, index) => index % 3 === 0));
    await importEvents(events.slice(10).reverse());
    expect(await importEvents(events)).toMatchObject({ sent: 24, added: 8 });
    expect(getTargets(await readStored())).toEqual(getTargets(events));
  });

  test("with --as-new, overlapping exports add each row once", async () => {
    const events = createEvents(12);
    await importEvents(events.slice(0, 5), "--as-new");
    await importEvents(events.slice(2), "--as-new");
    expect(getTargets(await readStored())).toEqual(getTargets(events));
  });

  test("a row is added if it differs from a stored one only where that is redacted", async () => {
    const [event] = createEvents(1);
    await importEvents([{ ...event, path: "/invite/Maple-4-lantern", password: "x" }]);
    const others = [
      { ...event, path: "/invite/42", password: "x" },
      { ...event, path: "/invite/Maple-4-lantern", password: "too short" },
    ];
    expect(await importEvents(others)).toMatchObject({ added: 2 });
  });

  // The stored rows are what version 0.1.0 wrote for these events, ids included.
  const RELEASED_EVENTS = [
    { target: "plain" },
    { target: "plain" },
    { target: "null", expiry: null },
    { target: "/reset?token=Maple-4-lantern" },
    { target: "leaked", path: "/invite/Maple-4-lantern" },
    { target: "destroyed", SHARD_KEY: "region", note: "Reset password: sent to the user" },
    { target: "id", id: "7", expiry: null, last_auth: "2024-01-01T00:00:00Z" },
  ].map((event) => ({ at: "2024-03-04T05:06:07.000Z", actor: "ada", action: "step", ...event }));
  const RELEASED_ROWS = {
    past: [
      ["aud_c284a483-9c9c-88c7-a05f-d1ceb95ce493", "plain"],
      ["aud_9e40a27b-2788-883d-a849-4f22de7bab64", "plain"],
      ["aud_41304695-60f9-8149-bce6-0a6b14e0a21d", "null"],
      ["aud_f9afa4ca-6bd1-824e-9585-b43bc4e9fa44", "/reset?token=Maple-4-lantern"],
      ["aud_02c5b9a3-480f-8acd-af3b-868e49bfb770", "leaked", '{"path":"/invite/Maple-4-lantern"}'],
      [
        "aud_a905d858-bea1-8cb0-aed9-b18c4fbaa195",
        "destroyed",
        '{"SHARD_KEY":"[redacted]","note":"Reset password: [redacted] to the user"}',
      ],
      ["7", "id", '{"last_auth":"[redacted]"}'],
    ],
    "new": [
      ["aud_4ff88638-67de-8304-bfaa-f6ec71d349f8", "plain"],
      ["aud_bbb77fd7-9f99-8399-8a2f-bbec7800c085", "plain"],
      ["aud_98337209-6136-83d8-adbc-76e3815b43cb", "null"],
      ["aud_c62b2ca3-1a0b-803a-b239-3b5b6b4f44ac", "/reset?token=Maple-4-lantern"],
      ["aud_60b17aab-74ba-860c-991f-430d91a81b9d", "leaked", '{"path":"/invite/Maple-4-lantern"}'],
      [
        "aud_aac015c8-a0b4-89b2-8109-e1c0922a1c3a",
        "destroyed",
        '{"SHARD_KEY":"[redacted]","note":"Reset password: [redacted] to the user"}',
      ],
      ["aud_f9ea9a99-3033-8d7c-ba4b-a20a69a24d13", "id", '{"imported":{"id":"7"},"last_auth":"[redacted]"}'],
    ],
  };

  test.each([
    ["past", []],
    ["past", ["--as-new"]],
    ["new", ["--as-new"]],
  ])("rows that version 0.1.0 stored as %s are not added again with %j", async (mode, args) => {
    const { at, actor, action } = RELEASED_EVENTS[0];
    const times = mode === "past" ? { at } : { at: "2025-01-01T00:00:00.000Z", occurredAt: at };
    await log.seedRows(
      ...RELEASED_ROWS[mode].map(([id, target, detail]) => ({ id, ...times, actor, action, target, detail })),
    );
    const before = await readStored();
    await importEvents([...RELEASED_EVENTS, { ...RELEASED_EVENTS[0], target: "added" }], ...args);
    const after = await readStored();
    expect(after.filter(({ target }) => target !== "added")).toEqual(before);
    expect(after).toHaveLength(before.length + 1);
  });
});
