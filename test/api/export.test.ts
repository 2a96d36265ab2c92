import { parse } from "csv-parse/sync";
import { describe, expect, test } from "vitest";
import {
  collectItems,
  EVENT,
  failQuery,
  formatLines,
  readExport,
  readProblem,
  readStoredRows,
  sha256,
} from "./responses.ts";
import { useSharedLog } from "./reusable-log.ts";

const log = useSharedLog();
const HEADER = "id,at,actor,action,folder,target,occurredAt,via,detail";

test("each format contains the window's rows, oldest first, and the canonical one hashes to its digest", async () => {
  await log.seedDays("2024-03-10", 3, { days: 3 });
  await log.seedRows({
    at: "2024-03-11T12:00:00.000Z",
    actor: 'Zoë "😀",\r\nof\0',
    target: "",
    detail: '{"a":"b,\\"c\\""}',
  });
  const window = { since: "2024-03-11", until: "2024-03-12" };
  const stored = await readStoredRows(log, "at LIKE '2024-03-11%'");
  const { rows, digest } = await log.owner.page({ ...window, order: "asc", digest: true });

  const canonical = await readExport(log.owner, { ...window, format: "canonical" });
  expect([canonical, sha256(canonical)]).toEqual([formatLines(stored), digest.value]);
  expect(await readExport(log.owner, window)).toBe(rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
  const csv = await readExport(log.owner, { ...window, format: "csv" });
  const cast = (text, { quoting }) => (text === "" && !quoting ? null : text);
  expect(parse(csv, { bom: true, cast })).toEqual([HEADER.split(","), ...stored.map(Object.values)]);
  expect(await readExport(log.owner, { until: "2020-01-01", format: "csv" })).toBe(`\ufeff${HEADER}\r\n`);
  expect(await readExport(log.owner, { until: "2020-01-01" })).toBe("");
});

test("no CSV cell starts a formula, whether a spreadsheet splits at commas, semicolons or tabs", async () => {
  const cells = {
    "=1+1": "'=1+1",
    "+1": "'+1",
    "-2+3": "'-2+3",
    "@SUM(A1)": "'@SUM(A1)",
    "\uff1d1+1": "'\uff1d1+1",
    " =1+1": "' =1+1",
    "\t=1+1": "'\t'=1+1",
    "a;=1+1": "a;'=1+1",
    'a;"=1+1': "a;'\"=1+1",
    "a\r\n=1+1": "a\r\n'=1+1",
    'a",=1+1': 'a",=1+1',
    "ada@example.test; a-b": "ada@example.test; a-b",
  };
  await log.owner.record(Object.keys(cells).map((text) => ({ actor: text, action: text, target: text })));
  const csv = await readExport(log.owner, { format: "csv" });
  const rows = parse(csv, { bom: true, columns: true });
  expect(rows).toMatchObject(Object.values(cells).map((text) => ({ actor: text, action: text, target: text })));
  expect(csv.split(/[;\t\r\n]/).filter((cell) => /^[" ]*[=+@-]/.test(cell))).toEqual([]);
});

test("after and through bound the export at a digest's ends", async () => {
  await log.seedDays("2024-03-10", 10_002);
  const { digest } = await log.owner.page({ digest: true, limit: 1 });
  const [complete, first, rest] = await Promise.all(
    [{}, { through: digest.next }, { after: digest.next }].map((truncated) =>
      readExport(log.owner, { format: "canonical", ...truncated }),
    ),
  );
  expect([sha256(first), sha256(first + rest), rest.split("\n").length - 1]).toEqual([
    digest.value,
    sha256(complete),
    2,
  ]);
});

test("a filtered export contains as many rows as it says, or is marked as incomplete", async () => {
  await log.seedDays("2024-03-10", 10);
  async function exportWithChangeAfterCount(change) {
    await log.interceptCalls(async ({ sql }) => void (/group_concat/.test(sql) && (await change())));
    const response = await log.sendRequest("/api/audit/export?actionPrefix=note.");
    return [response.headers.get("audit-rows"), (await response.text()).split("\n")];
  }
  const [declaredCount, lines] = await exportWithChangeAfterCount(() =>
    log.seedRows({ at: "2024-03-11T00:00:00.000Z" }),
  );
  expect([declaredCount, lines.length, lines.at(-1)]).toEqual(["10", 11, ""]);
  const [, truncated] = await exportWithChangeAfterCount(() => log.runSql("DELETE FROM audit_log WHERE actor = 'ada'"));
  expect(truncated.at(-1)).toContain("EXPORT FAILED");
});

describe("an export that fails is distinguishable from a complete one", () => {
  test("before its first row, it is an error", async () => {
    await log.owner.record(EVENT);
    await failQuery(log, 1);
    expect(await readProblem(log.sendRequest("/api/audit/export?format=csv"))).toMatchObject({ status: 503 });
  });

  test("midway, it ends in a line that no reader of its format accepts, and the client throws", async () => {
    await log.seedDays("2024-03-10", 10_001);
    const readers = {
      canonical: (text) => JSON.parse(text.slice(text.lastIndexOf("\n"))),
      jsonl: (text) => JSON.parse(text.slice(text.lastIndexOf("\n"))),
      csv: (text) => parse(text.slice(text.lastIndexOf("\n") + 1), { relax_column_count: true }),
    };
    for (const [format, read] of Object.entries(readers)) {
      await failQuery(log, 2);
      const text = await (await log.sendRequest(`/api/audit/export?format=${format}`)).text();
      expect(text.slice(-200), format).toMatch(/\nEXPORT FAILED[^\n]*$/);
      expect(() => read(text), format).toThrow();
    }
    await failQuery(log, 2);
    await expect(readExport(log.owner, { format: "canonical" })).rejects.toThrow(
      /incomplete: the server failed to read the remaining rows/,
    );
  });

  test("while the Worker waits on D1, where it might be terminated, the output ends in an incomplete line", async () => {
    await log.seedDays("2024-03-10", 10_001);
    const firstPage = Buffer.from(formatLines(await readStoredRows(log, "id < '2024-03-10-0010000'")));
    let release = null;
    const blocked = new Promise((resolve) => {
      release = resolve;
    });
    let calls = 0;
    await log.interceptCalls(() => (++calls === 2 ? blocked : null));
    const response = await log.sendRequest("/api/audit/export?format=canonical", {
      headers: { "accept-encoding": "identity" },
    });
    const reader = response.body.getReader();
    const chunks = [];
    while (Buffer.concat(chunks).length < firstPage.length - 3) chunks.push((await reader.read()).value);
    const received = Buffer.concat(chunks);
    expect(received.equals(firstPage.subarray(0, -3))).toBe(true);
    release(null);
    await reader.cancel();

    const truncated = log.createClient("x", {
      fetch: async () => new Response(received, { headers: response.headers }),
    });
    await expect(collectItems(truncated.export())).rejects.toThrow(/incomplete: it ends in mid-line/);
  });
});
