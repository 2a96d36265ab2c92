import { describe, expect, test } from "vitest";
import { markMoves, pairMoves } from "../../sink/findings/moves.ts";
import { ResolvedFindings } from "../../sink/findings/resolved.ts";
import { groupChanges } from "../../sink/findings/row-change.ts";

const [ORIGIN, DESTINATION] = ["2026-01-02", "2026-01-01"];
const ACKNOWLEDGEMENT = { id: "fnd_1", by: "ada", reason: "a test", at: "2026-01-03T00:00:00.000Z" };

/** `row` is an id of one letter, optionally followed by a version of its content. */
const createFingerprint = (day, row) => JSON.stringify([`${day}T00:00:00.000Z`, row[0], row.padEnd(32, "0")]);

/** Returns the findings of a segment that had the rows `expected` and has the rows `actual`, with all rows named. */
function findChanges(day, expected, actual) {
  const toFingerprints = (rows) => rows.map((row) => createFingerprint(day, row));
  return groupChanges({ day, part: 0 }, toFingerprints(expected), toFingerprints(actual)).map(
    ({ finding, changes }) => ({
      ...finding,
      rows: changes.map(({ id, at }) => ({ id, at })),
    }),
  );
}

const summarize = (findings) => findings.map(({ kind, count, rows }) => `${kind} ${count} ${rows.map(({ id }) => id)}`);
const acknowledge = (finding) => ({ ...finding, acknowledged: ACKNOWLEDGEMENT });

describe("groupChanges", () => {
  test.each([
    [[], [], []],
    [["a"], [], ["deleted 1 a"]],
    [[], ["a"], ["inserted 1 a"]],
    [["a1"], ["a2"], ["altered 1 a"]],
    [
      ["a1", "b", "c"],
      ["a2", "d"],
      ["altered 1 a", "deleted 2 b,c", "inserted 1 d"],
    ],
  ])("%j replaced by %j is %j", (expected, actual, findings) => {
    expect(summarize(findChanges(ORIGIN, expected, actual))).toEqual(findings);
  });

  test("a further change to the same row gives a new id", () => {
    const ids = ["a2", "a3", "a2"].map((row) => findChanges(ORIGIN, ["a1"], [row])[0].id);
    expect([ids[0] === ids[1], ids[0] === ids[2]]).toEqual([false, true]);
  });
});

describe("pairMoves", () => {
  const [deletion] = findChanges(ORIGIN, ["a", "b"], []);
  const createInsertion = (...rows) => findChanges(DESTINATION, [], rows)[0];

  test.each([
    ["every row moved", [deletion, createInsertion("a", "b")], ["moved 2 a,b"]],
    ["one row moved", [deletion, createInsertion("a", "c")], ["deleted 1 b", "moved 1 a", "inserted 1 c"]],
    ["no shared id", [deletion, createInsertion("c")], ["deleted 2 a,b", "inserted 1 c"]],
    ["an acknowledged deletion", [acknowledge(deletion), createInsertion("a")], ["deleted 2 a,b", "inserted 1 a"]],
    ["both acknowledged", [deletion, createInsertion("a", "b")].map(acknowledge), ["moved 2 a,b"]],
  ])("%s", (_name, findings, expected) => {
    expect(summarize(pairMoves(findings))).toEqual(expected);
  });

  const [markedDeletion, markedInsertion] = markMoves([deletion, createInsertion("a", "b")]);

  test("marks keep a move's count after its rows are truncated", () => {
    const truncated = [markedDeletion, markedInsertion].map((finding) => ({
      ...finding,
      rows: finding.rows.slice(0, 1),
    }));
    expect(summarize(pairMoves(truncated))).toEqual(["moved 2 a"]);
  });

  test.each([
    ["absent", []],
    ["acknowledged", [acknowledge(markedDeletion)]],
  ])("a marked insertion whose origin is %s stays an open insertion", (_name, origins) => {
    expect(summarize(pairMoves([...origins, markedInsertion]).slice(-1))).toEqual(["inserted 2 a,b"]);
  });

  test.each([
    [false, ["moved 2 a,b"]],
    [true, []],
  ])("with the origin shown elsewhere: %s, the destination shows %j", (isShown, expected) => {
    const counterparts = { findings: [deletion], isShown: () => isShown };
    expect(summarize(pairMoves([createInsertion("a", "b")], counterparts))).toEqual(expected);
  });
});

describe("ResolvedFindings", () => {
  const [both, first] = [["a", "b"], ["a"]].map((rows) => findChanges(ORIGIN, rows, [])[0]);

  test.each([
    ["is closed", [[both], [both], []], ["deleted 2 a,b from 0 to 2"]],
    ["stays open", [[both], [both]], []],
    ["is acknowledged", [[both], [acknowledge(both)]], []],
    ["grows", [[first], [both]], []],
    ["loses one row", [[both], [first]], ["deleted 1 b from 0 to 1"]],
  ])("a finding that %s", (_name, history, expected) => {
    const resolved = new ResolvedFindings();
    for (const [index, all] of [...history.entries()].reverse()) {
      const { open = [], acknowledged = [] } = Object.groupBy(all, (each) =>
        each.acknowledged ? "acknowledged" : "open",
      );
      resolved.addReport({ ranAt: String(index), findings: open, acknowledged });
    }
    const findings = resolved.listFindings(() => true);
    expect(findings.map((each) => `${summarize([each])} from ${each.foundAt} to ${each.mendedAt}`)).toEqual(expected);
  });
});
