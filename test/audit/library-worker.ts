// A host Worker that makes the library call in the request, and responds with the result or the error.

import { drizzle } from "drizzle-orm/d1";
import * as exported from "signpost-audit";
import { auditRow } from "signpost-audit/drizzle";

const library = { ...exported };
const ADA = { actor: "ada", action: "note.update" };

class Price {
  #cents = 5;
  get cents() {
    return this.#cents;
  }
}

/** Details that cannot be sent in a JSON request. */
const DETAILS = {
  typed: () => ({ big: 2n ** 64n, when: new Date(0), url: new URL("https://a.test/?token=abc"), gone: undefined }),
  map: () => new Map([["a", 1]]),
  error: () => ({ tries: [{ error: new Error("lost") }] }),
  headers: () => ({ headers: new Headers({ accept: "*/*" }) }),
  request: () => ({ request: new Request("https://a.test/") }),
  promise: () => ({ user: Promise.resolve("ada") }),
  pattern: () => ({ list: [/a/] }),
  buffer: () => ({ body: new ArrayBuffer(4) }),
  blob: () => ({ body: new Blob(["a"]) }),
  getters: () => ({ price: new Price() }),
  empty: () => ({ plain: {}, bare: Object.create(null), fields: Object.assign(new Price(), { currency: "EUR" }) }),
  circular() {
    const detail = {};
    return Object.assign(detail, { detail });
  },
};

/** `within` narrows the scope to each of its folders in turn. */
async function createScope(db, scopeSpec) {
  if (scopeSpec?.within) return scopeSpec.within.reduce(library.narrowScope, await createScope(db, scopeSpec.of));
  return scopeSpec === "owner"
    ? library.ceilingForPerson(scopeSpec)
    : scopeSpec?.member
      ? library.scopeForMember(db, scopeSpec.member)
      : scopeSpec;
}

const readIfStream = (result) => (result instanceof ReadableStream ? new Response(result).text() : result);

const CALLS = {
  /** Each step is plain SQL, or a library function's name and its arguments. */
  async batch(db, ...steps) {
    const prepared = steps.flatMap((step) =>
      typeof step === "string" ? db.prepare(step) : library[step[0]](db, ...step.slice(1)),
    );
    await db.batch(prepared);
    return prepared.map(({ statement }) => statement);
  },
  record: (db, name) => library.prepareAuditRow(db, { ...ADA, detail: DETAILS[name]() }).run(),
  read: async (db, name, scopeSpec, ...rest) =>
    readIfStream(await library[name](db, await createScope(db, scopeSpec ?? undefined), ...rest)),
  /** Returns the JSON text of every page of each `[functionName, query]` in `reads`. */
  async readAllPages(db, scopeSpec, reads) {
    const scope = await createScope(db, scopeSpec);
    async function* readPages([name, query]) {
      for (let cursor = ""; cursor !== null;) {
        const result = await readIfStream(await library[name](db, scope, { ...query, ...(cursor && { cursor }) }));
        yield JSON.stringify(result);
        cursor = result.next ?? null;
      }
    }
    return Promise.all(reads.map((read) => Array.fromAsync(readPages(read))));
  },
  /** Runs a statement with `onlyIfChanged` by itself, just after an unrelated change. */
  async alone(db, kind, method) {
    const options = { actor: "ada", onlyIfChanged: true };
    await db.prepare("INSERT INTO grants VALUES (1)").run();
    if (kind === "rule") return library.prepareFolderRule(db, { path: "hr", posture: "open" }, options)[0][method]();
    const row = kind === "drizzle" ? auditRow(drizzle(db), ADA, options) : library.prepareAuditRow(db, ADA, options);
    return method ? row[method]() : row;
  },
  drizzle: async (db, ...input) => (await auditRow(drizzle(db), ...input)).meta.changes,
  rules: library.listFolderRules,
  ceiling: (_db, role) => library.ceilingForPerson(role),
};

export default {
  async fetch(request, env) {
    const [name, ...input] = await request.json();
    try {
      return Response.json({ result: await CALLS[name](env.DB, ...input) });
    } catch (error) {
      return Response.json({ error: { name: error.name, message: error.message, field: error.field } });
    }
  },
};
