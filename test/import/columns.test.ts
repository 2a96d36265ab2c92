import { describe, expect, test } from "vitest";
import { readRows, toJsonLines } from "./read-file.ts";

const ROW = { at: "2024-03-04T05:06:07Z", actor: "ada", action: "note.create" };

describe("columns", () => {
  test("--map names columns and reaches into objects, and the others go into detail", async () => {
    const event = {
      Created: 1709528767,
      user: { email: "ada@example.test" },
      Event: "x",
      ip: "10.0.0.1",
      action: "own",
    };
    expect(await readRows(toJsonLines([event]), { map: ["at=created,actor=user.email", "action=event"] })).toEqual([
      {
        id: expect.any(String),
        at: "2024-03-04T05:06:07.000Z",
        actor: "ada@example.test",
        action: "x",
        detail: '{"action":"own","ip":"10.0.0.1","user":{"email":"ada@example.test"}}',
      },
    ]);
  });

  test("--map reaches into lists and into JSON in a cell, past a column named like a field", async () => {
    const event = { id: { time: ROW.at }, "user.name": "ada", events: [{ name: "x", objects: ["a", "b"] }] };
    const map = ["at=id.time,actor=user.name,action=events.0.name,target=events[0].objects[1]"];
    const cells = Object.values(event).map((value) => (value === "ada" ? value : JSON.stringify(value)));
    const csv = `when,user.name,events\n${cells.map((cell) => `"${cell.replaceAll('"', '""')}"`)}\n`;
    const csvMap = [map[0].replace("id.", "when.")];
    const row = { at: "2024-03-04T05:06:07.000Z", actor: "ada", action: "x", target: "b" };
    expect(await readRows(toJsonLines([event]), { map })).toMatchObject([
      { ...row, detail: expect.stringContaining('"id"') },
    ]);
    expect(await readRows(csv, { map: csvMap })).toMatchObject([row]);
    await expect(readRows(csv.replace("]}]", ""), { map: csvMap })).rejects.toThrow(
      /line 2: The cell .* not valid JSON/,
    );
  });

  test("a field takes its first column with a value, then its default, and the others stay in detail", async () => {
    const csv = "at,action,user,service\n2024-01-01,x,ada,cron\n2024-01-01,x,,cron\n2024-01-01,x,,\n";
    const rows = await readRows(csv, {
      map: ["actor=user,actor=absent", "actor=service"],
      defaults: ["actor=system,folder=old"],
    });
    expect(rows.map(({ actor, folder, detail }) => [actor, folder, detail])).toEqual([
      ["ada", "old", '{"service":"cron"}'],
      ["cron", "old", undefined],
      ["system", "old", undefined],
    ]);
  });

  test("--map with no column leaves the field out and keeps the value", async () => {
    const [row] = await readRows("id,at,actor,action,detail\n7,2024-01-01,a,x,hello\n", { map: ["id=", "detail="] });
    expect(row).toMatchObject({ id: expect.stringMatching(/^aud_/), detail: '{"detail":"hello","id":"7"}' });
  });

  test("a column named __proto__ and a 64-bit number are kept like any other", async () => {
    const extras = '"__proto__":{"a":1},"n":9223372036854775807}';
    const [row] = await readRows(
      `[${JSON.stringify({ id: 0, ...ROW })
        .replace("0", "9223372036854775807")
        .slice(0, -1)},${extras}]`,
    );
    expect(row).toMatchObject({ id: "9223372036854775807", detail: `{${extras}` });
  });

  test("a null in JSON is kept in detail, unlike an empty CSV cell or a null field", async () => {
    const [row] = await readRows(toJsonLines([{ ...ROW, target: null, detail: { to: 1 }, expiry: null, to: null }]));
    expect([row.target, JSON.parse(row.detail)]).toEqual([undefined, { expiry: null, to: 1, to_: null }]);
    expect(await readRows(toJsonLines([{ ...ROW, expiry: null }]), { asNew: true })).toMatchObject([
      { detail: '{"expiry":null}' },
    ]);
    expect((await readRows("at,actor,action,expiry\n2024-01-01,ada,x,\n"))[0].detail).toBeUndefined();
  });

  test("a column never replaces a key of detail", async () => {
    const [row] = await readRows(toJsonLines([{ ...ROW, detail: { ip: "inner" }, ip: "outer" }]));
    expect(row.detail).toBe('{"ip":"inner","ip_":"outer"}');
  });

  test.each([
    ["target=objct", 'No row has the column "objct"'],
    ["user=actor", "--map takes field=column"],
    ["target=objct,target=obj", 'No row has the column "objct"'],
  ])("--map %s is rejected", async (map, message) => {
    await expect(readRows(toJsonLines([ROW]), { map: [map] })).rejects.toThrow(message);
  });
});
