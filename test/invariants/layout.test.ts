import { readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { posix, sep } from "node:path";
import { isCallExpression, isIdentifier, isStringLiteralLikeNode } from "typescript/ast";
import { API } from "typescript/sync";
import { afterAll, expect, test } from "vitest";
import { readWranglerConfig } from "../../cli/wrangler-config.ts";
import { CRONS } from "../../sink/documents/schedule.ts";

const CORE = ["workers/contract", "sink"];
const ALLOWED_IMPORTS = {
  sink: [],
  "workers/contract": ["sink"],
  "workers/audit": CORE,
  "workers/api": ["workers/audit", ...CORE],
  "workers/witness": ["workers/audit", ...CORE],
  "workers/client": CORE,
  "workers/console": ["workers/client", ...CORE],
  cli: ["workers/client", ...CORE],
};

/** The library runs in Workers that have no Node modules, and does not import this file. */
const NODE_IMPORTS = { "sink/storage/copies.ts": "node:zlib" };

const getLayer = (path) => Object.keys(ALLOWED_IMPORTS).find((layer) => path.startsWith(`${layer}/`));

const compiler = new API();
afterAll(() => compiler.close());

/** The parser's `imports` list includes `require("…")` only for JavaScript files. */
function findRequireSpecifiers(node, specifiers = []) {
  const isRequire = isCallExpression(node) && isIdentifier(node.expression) && node.expression.text === "require";
  if (isRequire && node.arguments[0] && isStringLiteralLikeNode(node.arguments[0])) specifiers.push(node.arguments[0]);
  node.forEachChild((child) => void findRequireSpecifiers(child, specifiers));
  return specifiers;
}

const importCache = new Map();

/** Lists the module specifiers in `text`, including type-only imports, re-exports and dynamic imports. */
const listImports = (path, text) =>
  importCache.getOrInsertComputed(`${path}\n${text}`, () => {
    using parsed = compiler.createSourceFile(path, text);
    const { sourceFile } = parsed;
    const requireSpecifiers = /\brequire\b/.test(text) ? findRequireSpecifiers(sourceFile) : [];
    const specifiers = [...sourceFile.imports, ...sourceFile.moduleAugmentations, ...requireSpecifiers];
    return [...new Set(specifiers.filter(isStringLiteralLikeNode).map((specifier) => specifier.text))];
  });

const readSources = (directory) =>
  readdirSync(directory, { recursive: true })
    .map((name) => `${directory}/${name.replaceAll(sep, "/")}`)
    .filter((path) => /\.(tsx?|m?js)$/.test(path))
    .map((path) => [path, readFileSync(path, "utf8")]);

function findForbiddenImports(path, text) {
  const layer = getLayer(path);
  const isAllowed = (name) => {
    if (!name.startsWith(".")) return layer === "cli" || !isBuiltin(name) || NODE_IMPORTS[path] === name;
    const target = posix.join(posix.dirname(path), name);
    return target === "package.json" || [layer, ...ALLOWED_IMPORTS[layer]].includes(getLayer(target));
  };
  return listImports(path, text).flatMap((name) => (isAllowed(name) ? [] : `${path} imports ${name}`));
}

/** Maps each module (a subdirectory of `root`, or a file directly in it) to the modules that it imports transitively. */
function getTransitiveImports(root, sources, getModuleName = (path) => posix.relative(root, path).split("/")[0]) {
  const graph = new Map(sources.map(([path]) => [getModuleName(path), new Set()]));
  for (const [path, text] of sources) {
    for (const name of listImports(path, text).filter((name) => name.startsWith("."))) {
      const target = getModuleName(posix.join(posix.dirname(path), name));
      if (graph.has(target) && target !== getModuleName(path)) graph.get(getModuleName(path)).add(target);
    }
  }
  for (const imported of graph.values())
    for (const dependency of imported) for (const next of graph.get(dependency)) imported.add(next);
  return graph;
}

const findCyclicModules = (root, sources, getModuleName) =>
  [...getTransitiveImports(root, sources, getModuleName)].flatMap(([moduleName, imported]) =>
    imported.has(moduleName) ? moduleName : [],
  );

test.each(["sink", "workers", "cli"])("%s imports only what its layers may", (directory) => {
  const sources = readSources(directory);
  expect(sources.length).toBeGreaterThan(10);
  expect(sources.flatMap(([path, text]) => findForbiddenImports(path, text))).toEqual([]);
});

test.each(["sink", "workers", "workers/witness", "cli"])("the modules in %s have no import cycle", (root) => {
  expect(findCyclicModules(root, readSources(root))).toEqual([]);
});

test("no file is in an import cycle, even of types", () => {
  const sources = ["sink", "workers", "cli"].flatMap(readSources);
  const planted = ["sink/encoding/days.ts", 'import type { Chain } from "../trust/chain.ts";'];
  const findCyclicFiles = (files) => findCyclicModules("", files, (path) => path);
  expect(findCyclicFiles(sources)).toEqual([]);
  expect(findCyclicFiles([...sources, planted])).toContain("sink/trust/chain.ts");
});

test("the cycle check finds a planted cycle, and deploy does not import the local instance's code", () => {
  const planted = ["cli/sources/x.ts", 'import "../verify/verify.ts";'];
  expect(findCyclicModules("cli", [...readSources("cli"), planted])).toEqual(
    expect.arrayContaining(["sources", "verify"]),
  );
  expect(getTransitiveImports("cli", readSources("cli")).get("deploy")).not.toContain("local");
});

test.each([
  ["workers/api/x.ts", 'import { seal } from "../witness/seal.ts";'],
  ["workers/console/x.ts", 'import { listAudit } from "../audit/list.ts";'],
  ["sink/x.ts", 'export * from "../workers/contract/ids.ts";'],
  ["cli/local/x.ts", 'await import("../../workers/audit/index.ts");'],
  ["workers/audit/x.ts", 'import { createHash } from "node:crypto";'],
  ["workers/api/x.ts", 'import type { WitnessEnv } from "../witness/env.ts";'],
  ["workers/api/x.ts", 'export type { WitnessEnv } from "../witness/env.ts";'],
  ["workers/api/x.ts", 'type Env = import("../witness/env.ts").WitnessEnv;'],
  ["workers/api/x.ts", 'export {}; declare module "../witness/env.ts" {}'],
  ["workers/console/x.tsx", 'const view = <a onClick={() => import("../audit/list.ts")}>it\'s</a>;'],
  ["cli/x.ts", 'const library = require("../workers/audit/index.ts");'],
  ["cli/x.mjs", 'const library = require("../workers/audit/index.ts");'],
])("the import check fails on %s with %s", (path, text) => {
  expect(findForbiddenImports(path, text)).toHaveLength(1);
});

const { env, ...api } = readWranglerConfig();
const GENERAL_KEYS = [
  "name",
  "main",
  "compatibility_date",
  "compatibility_flags",
  "workers_dev",
  "preview_urls",
  "observability",
  "assets",
  "build",
  "limits",
];
/** Any other section fails, so a Durable Object, a queue, KV or a plain-text var cannot come in unnoticed. */
const listSections = (worker) =>
  Object.keys(worker)
    .filter((key) => !GENERAL_KEYS.includes(key) && worker[key].length !== 0)
    .sort();

test("the API Worker has no bucket, key or cron, and reaches the sink only through SinkReader", () => {
  expect(listSections(api)).toEqual(["d1_databases", "ratelimits", "services"]);
  expect(api.services).toEqual([{ binding: "SINK_READER", service: env.witness.name, entrypoint: "SinkReader" }]);
});

test("the witness has its three crons, holds the buckets, and has no public address", () => {
  expect(Object.keys(env)).toEqual(["witness"]);
  expect(listSections(env.witness)).toEqual(["d1_databases", "r2_buckets", "triggers"]);
  expect(env.witness).toMatchObject({
    triggers: { crons: ["0 3 * * *", "30 * * * *", "* * * * *"] },
    workers_dev: false,
    preview_urls: false,
  });
  expect(env.witness.triggers.crons).toEqual(Object.values(CRONS));
  expect(env.witness.r2_buckets.map(({ binding }) => binding)).toEqual(["SINK", "COPIES"]);
  expect(env.witness.d1_databases).toEqual(api.d1_databases);
});
