// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the planted violations are source code
import { API } from "typescript/sync";
import { afterAll, describe, expect, test } from "vitest";
import { SYSTEM_READERS, UNCOMMITTED_WRITES } from "../../workers/audit/allowlists.ts";
import { compileWorkers, evaluateSites } from "./program.ts";
import { findUnscopedReads } from "./reads.ts";
import { findWrites } from "./writes.ts";

const PRELUDE = `
  import type { D1Database, D1PreparedStatement, R2Bucket } from "@cloudflare/workers-types";
  import sql, { join, raw, raw as verbatim } from "sql-template-tag";
  import * as z from "zod/mini";
  import { prepareStatement, select } from "../audit/database.ts";
  import { auditVisibleTo, ceilingForPerson, type ReadScope, fromVisibleRows } from "../audit/read-scope.ts";
  import type { ApiEnv } from "./env.ts";
  declare const env: ApiEnv, db: D1Database, bucket: R2Bucket, statement: D1PreparedStatement, text: string;
  interface Runner { exec(query: string): unknown }
`;

const WRITE = /writes through/;
const CONVERSION = /as another type/;
const PLANTED_WRITES = [
  ["a plain call", 'env.DB.prepare("DELETE FROM audit_tokens").run()', WRITE],
  ["a write that is run as a read", "prepareStatement(db, sql`DELETE FROM audit_tokens RETURNING 1`).first()", WRITE],
  ["a session", "db.withSession().batch([])", WRITE],
  ["an R2 put", 'bucket.put("seals/x", "")', WRITE],
  ["an R2 delete", 'bucket?.delete("seals/x")', WRITE],
  ["an alias", "const harmless = env.DB; harmless.batch([])", WRITE],
  ["a bound method", "const go = db.exec.bind(db); go(text)", WRITE],
  ["destructuring", "const { exec: go } = db; go.call(db, text)", WRITE],
  ["nested destructuring of a parameter", "const f = ({ DB: { batch } }: ApiEnv) => batch([])", WRITE],
  ["destructuring by assignment", "let exec: Runner['exec']; ({ exec } = db)", CONVERSION],
  ["a computed name", 'const name = "ru" + "n" as "run"; statement[name]()', WRITE],
  ["a name that may be either", 'declare const name: "get" | "delete"; bucket[name](text)', WRITE],
  ["a computed name in a pattern", 'const name = "put"; const { [name]: go } = bucket', WRITE],
  ["a class with the same name", "class CommitService { commit() { return db.batch([]); } }", WRITE],
  ["a function with an allowed name", 'function create() { return bucket.put("x", ""); }', WRITE],
  ["a bounded type parameter", "const f = <T extends D1Database>(x: T) => x.exec(text)", WRITE],
  ["a cast to any", "(db as any).exec(text)", CONVERSION],
  ["a cast through unknown", "(db as unknown as Runner).exec(text)", CONVERSION],
  ["a cast of the whole env", "const loose = env as unknown", CONVERSION],
  ["a variable of another type", "const runner: Runner = db; runner.exec(text)", CONVERSION],
  ["an argument of another type", "const f = (runner: Runner) => runner.exec(text); f(env.DB)", CONVERSION],
  ["a result of another type", "const f = async (): Promise<Runner> => db", CONVERSION],
  ["a mapped type", 'const few: Pick<R2Bucket, "put"> = bucket', CONVERSION],
  ["a field of another type", "const held = { db }; const loose: { db: Runner } = held", CONVERSION],
  ["a list of another type", "const held = [db]; const loose: Runner[] = held", CONVERSION],
  ["a callback's parameter", "[db].forEach((runner: Runner) => runner.exec(text))", CONVERSION],
  ["a generic function", "const f = <T extends Runner>(x: T) => x.exec(text); f(db)", CONVERSION],
  ["Reflect", 'Reflect.get(db, "exec")', CONVERSION],
  ["an env that is declared anew", "const f = (own: { DB: Runner }) => own.DB.exec(text)", CONVERSION],
  [
    "a using declaration",
    "declare const open: () => R2Bucket & Disposable; using opened = open(); opened.delete(text)",
    WRITE,
  ],
  ["a binding that is passed to a schema", "z.parse(z.custom<Runner>(), db).exec(text)", CONVERSION],
  ["an untyped value", "Object.values(env)[0].exec(text)", /no known type/],
];

const UNSCOPED = /no ReadScope/;
const OPTIONAL = /optional/;
const CREATED_SCOPE = /of its own/;
const PLANTED_READS = [
  ["no scope", "select(db, sql`SELECT count(*) FROM audit_log`)", UNSCOPED],
  ["a quoted name in a join", 'sql`SELECT 1 FROM audit_tokens JOIN main."AUDIT_LOG"`', UNSCOPED],
  ["a subquery in a write", "sql`INSERT INTO audit_log SELECT * FROM audit_log`", UNSCOPED],
  ["a delete that returns its rows", "sql`DELETE FROM audit_log RETURNING *`", UNSCOPED],
  ["plain prepare", 'db.prepare("SELECT * FROM audit_log")', UNSCOPED],
  ["a name built from constants", 'const end = "log"; const table = verbatim("audit_" + end)', UNSCOPED],
  ["a name known only when it runs", "sql`SELECT * FROM ${raw(text)}`", /computed/],
  ["a scope that is taken and not used", "const f = (scope: ReadScope) => sql`SELECT * FROM audit_log`", UNSCOPED],
  [
    "a lookalike of auditVisibleTo",
    "const f = (s: ReadScope, auditVisibleTo = (_: ReadScope) => 1) => sql`audit_log ${auditVisibleTo(s)}`",
    UNSCOPED,
  ],
  ["an optional scope", "const f = (scope?: ReadScope) => scope && fromVisibleRows(scope)", OPTIONAL],
  ["a scope that may be null", "const f = (scope: ReadScope | null) => scope && fromVisibleRows(scope)", OPTIONAL],
  ["a default scope", "declare const all: ReadScope; const f = (scope = all) => fromVisibleRows(scope)", OPTIONAL],
  [
    "an owner's scope in place of the caller's",
    'const mint = ceilingForPerson; fromVisibleRows(mint("owner"))',
    CREATED_SCOPE,
  ],
  ["a scope written out", 'const all = { ceiling: "private" } as const; fromVisibleRows(all)', CREATED_SCOPE],
  ["a cast to a scope", "fromVisibleRows({} as ReadScope)", CREATED_SCOPE],
];

const VALID_CODE = `
  const names = { put() {}, run() {}, batch() {} }; names.put(); names.run(); names.batch();
  const { DB } = env; const pass = (d1: D1Database) => d1.prepare(text).bind(1); pass(DB); bucket.get(text);
  const scoped = (scope: ReadScope) => select(db, sql\`SELECT 1 FROM audit_log WHERE \${join(auditVisibleTo(scope))}\`);
  const message = "audit_log could not be read";
  const Row = z.object({ run: z.optional(z.string()), ceiling: z.pipe(z.string(), z.transform((value) => value.length)) });
  Row.parse({}).run; z.safeParse(Row, text); z.string().check(z.refine((value) => /audit_log/.exec(value)));
  const lease = (scope: ReadScope) => ({ db, scope, [Symbol.dispose]() {}, async [Symbol.asyncDispose]() {} });
  async function read(scope: ReadScope) {
    using first = lease(scope); await using second = lease(scope); using stack = new DisposableStack();
    stack.defer(() => first[Symbol.dispose]());
    return select(first.db, sql\`SELECT 1 FROM \${fromVisibleRows(second.scope)}\`);
  }`;

const TYPE_ERROR = "const count: number = text";

const addPrelude = (code) => `${PRELUDE}${code}`;
const api = new API();
afterAll(() => api.close());
const { checker, sources, getPlantedFile, getCompileErrors } = compileWorkers(
  api,
  [...[...PLANTED_WRITES, ...PLANTED_READS].map(([, code]) => code), VALID_CODE, TYPE_ERROR].map(addPrelude),
);

/** `select` sends only single SELECTs, which test/audit/library.test.ts asserts. */
const GATEWAYS = [
  { file: "workers/audit/write/commit-service.ts", within: "CommitService" },
  { file: "workers/audit/database.ts", within: "select" },
];

test("reports a type error in a planted file", () => {
  expect(getCompileErrors(getPlantedFile(addPrelude(TYPE_ERROR)))).toEqual([expect.stringMatching(/not assignable/)]);
});

describe.each([
  {
    name: "I1, every write goes through CommitService",
    findInvariantSites: (files) => findWrites(checker, files),
    exceptions: [...GATEWAYS, ...UNCOMMITTED_WRITES],
    planted: PLANTED_WRITES,
  },
  {
    name: "I7, every read of the log takes the caller's ReadScope",
    findInvariantSites: (files) => findUnscopedReads(checker, files, sources),
    exceptions: SYSTEM_READERS,
    planted: PLANTED_READS,
  },
])("$name", ({ findInvariantSites, exceptions, planted }) => {
  const sites = findInvariantSites(sources);

  function findPlantedViolations(code) {
    const file = getPlantedFile(addPrelude(code));
    expect(getCompileErrors(file)).toEqual([]);
    return evaluateSites(findInvariantSites([file]), exceptions).violations;
  }

  test("holds in both Workers and the library", () => {
    expect(evaluateSites(sites, exceptions)).toEqual({ violations: [], stale: [] });
  });

  test.each(planted)("fails on %s", (_name, code, expectedMessage) => {
    expect(findPlantedViolations(code).join("\n")).toMatch(expectedMessage);
  });

  test("passes code that only looks like a violation", () => {
    expect(findPlantedViolations(VALID_CODE)).toEqual([]);
  });

  test("fails on an allowlist entry that matches nothing", () => {
    const entry = { file: "workers/audit/query/list.ts", within: "listAudit", reason: "It once needed one." };
    expect(evaluateSites(sites, [...exceptions, entry]).stale).toEqual([entry]);
  });
});

test("the create-only put and the copies' removal are the only writes outside CommitService, and no reader goes without a scope", () => {
  const { violations } = evaluateSites(findWrites(checker, sources), GATEWAYS);
  expect(violations.map((text) => text.replace(/:\d+/, ""))).toEqual(
    ["put", "delete"].map((method) => `sink/storage/bucket.ts writes through R2Bucket.${method}`),
  );
  expect(UNCOMMITTED_WRITES.map(({ reason }) => reason)).toEqual(
    [/create-only/, /copies bucket/].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(SYSTEM_READERS).toEqual([]);
});
