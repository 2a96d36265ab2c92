import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openTimestamps } from "../../cli/verify/timestamps.ts";
import { verifyTarget } from "../../cli/verify/verify.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { openChain } from "../../sink/trust/chain.ts";
import { listDaysToVerify } from "../../sink/verify/check-days.ts";
import { signBody } from "../commands/command-setup.ts";
import keys from "../fixtures/format-1-checkpoints/keys.json";
import { parseNoteBody } from "../harness/log.ts";
import { readBucketDirectory } from "./frozen.ts";
import { getRowKey, isAbove, splitLines } from "./reference/rows.ts";
import { verifyLog } from "./reference-verifier.ts";
import { cases, log as fixtureDirectory, now } from "./vectors/logs.json";

// Each vector's findings were written from the format page. The two verifiers must also agree on their ids.

const FILES = readBucketDirectory(fixtureDirectory);

async function applyDamage({ remove = [], put = [], removeRows = [], addRows = [], isCopy = false, needsTimestamps }) {
  const files = new Map(FILES);
  for (const start of remove) {
    const paths = [...files.keys()].filter((path) => path.startsWith(start));
    expect(paths).not.toEqual([]);
    for (const path of paths) files.delete(path);
  }
  for (const { to, from, signer, with: changes } of put) {
    const bytes = FILES.get(from);
    files.set(to, signer ? Buffer.from(await signBody({ ...parseNoteBody(bytes), ...changes }, keys[signer])) : bytes);
  }
  const bucket = (name) =>
    new Map([...files].flatMap(([path, bytes]) => (path.startsWith(name) ? [[path.slice(name.length), bytes]] : [])));
  const kept = splitLines(readFileSync(`${fixtureDirectory}/export.jsonl`, "utf8")).filter(
    (line) => !removeRows.includes(getRowKey(line)[1]),
  );
  return {
    sink: bucket("sink/"),
    copies: isCopy ? null : bucket("copies/"),
    exported: [...kept, ...addRows].sort((a, b) => (isAbove(getRowKey(a), getRowKey(b)) ? 1 : -1)).join(""),
    key: keys.current.publicKey,
    nowMs: Date.parse(now),
    isCopy,
    caFile: needsTimestamps ? `${fixtureDirectory}/authority.pem` : null,
  };
}

const createReader = (bucket) => ({
  list: async ({ prefix, after }) => ({
    objects: [...bucket.keys()]
      .filter((key) => key.startsWith(prefix) && key > (after ?? ""))
      .sort()
      .map((key) => ({ key, size: bucket.get(key).length, uploaded: now })),
    next: null,
  }),
  read: async (requestedKeys) => requestedKeys.map((key) => bucket.get(key) ?? null),
});

function createRowSource(exported, isCopy) {
  const isIn = (key, { since, until, after, through }) =>
    key[0] >= (since ?? "") && key[0] < until && (!after || isAbove(key, after)) && !(through && isAbove(key, through));
  return {
    kind: isCopy ? "file" : "live",
    concurrency: 1,
    getAvailability: async () => "available",
    readSegment: ({ range }) =>
      splitLines(exported).flatMap((line) => (isIn(getRowKey(line), range) ? [Buffer.from(line)] : [])),
  };
}

/** Returns the result of `signpost-audit verify`, in the reference verifier's format. */
async function verifyAsCommand({ sink, copies, exported, key, nowMs, isCopy, caFile }) {
  const stores = { sink: createReader(sink), copies: copies && createReader(copies), isMirror: isCopy };
  const chain = await openChain(stores, { key: await parseVerifierKey(key) }, nowMs);
  const target = {
    chain,
    days: listDaysToVerify(chain, { since: null, until: null }),
    rows: createRowSource(exported, isCopy),
    sources: { sink: fixtureDirectory, rows: fixtureDirectory, mirror: null },
    mirrorDirectory: null,
    recordedSeals: new Map(),
    timestamps: caFile && openTimestamps(caFile, chain),
  };
  const summarizeFinding = ({ id, subject = id, kind, rows, acknowledged }) => ({
    id: subject,
    kind,
    rows: rows.map((row) => row.id),
    ...(acknowledged && { isAccepted: true }),
  });
  const days = [];
  const output = {
    writeDay: async ({ day, verdict, findings }) =>
      days.push({ day, verdict, findings: findings.map(summarizeFinding) }),
    writeSummary: async () => {},
  };
  const { outcome, otherFindings } = await verifyTarget(target, output);
  return { ok: outcome === "ok", days, others: otherFindings.map(summarizeFinding) };
}

test.each(cases)("a log: $about", async (vector) => {
  const log = await applyDamage(vector);
  const { ok, days, others } = verifyLog(log);
  expect(await verifyAsCommand(log)).toEqual({ ok, days, others });
  const open = [...days, { day: "sink", findings: others }].flatMap(({ day, findings }) =>
    findings.flatMap(({ kind, rows, isAccepted }) => (isAccepted ? [] : [day, kind, ...rows].join(" "))),
  );
  expect({ ok, open }).toEqual({ ok: vector.open.length === 0, open: vector.open });
});
