import { cpus, totalmem } from "node:os";
import { build } from "esbuild";
import { WORKER_BUILD } from "../../cli/build/worker-options.mjs";
import { BUNDLES } from "./benchmark.ts";
import { measureCostPerEvent } from "./cost.ts";
import { compareScaling } from "./scaling.ts";
import { measureShape, SHAPES } from "./shapes.ts";
import { TARGETS } from "./targets.ts";

// `npm run bench` runs everything. Name targets or shapes to run only those: `npm run bench -- day wide`.

const names = process.argv.slice(2);
const validNames = [...Object.keys(TARGETS), ...Object.keys(SHAPES), "cost"];
if (names.some((name) => !validNames.includes(name))) throw new Error(`Choose among: ${validNames.join(", ")}`);
const selectEntries = (table) => Object.entries(table).filter(([name]) => names.length === 0 || names.includes(name));

const formatCell = (value) => (typeof value === "number" ? Math.round(value).toLocaleString("en-US") : (value ?? ""));
const printRow = (row) => console.log(`| ${row.map(formatCell).join(" | ")} |`);
const printTarget = ([work, goal, measured, isMet]) => printRow([work, goal, measured, isMet ? "met" : "**missed**"]);

function printHeader(title, columns) {
  console.log(`\n## ${title}\n`);
  printRow(columns);
  printRow(columns.map(() => "---"));
}

await build({
  ...WORKER_BUILD,
  entryPoints: { api: "test/bench/bench-worker.ts", witness: "test/harness/witness-worker.ts" },
  outdir: BUNDLES,
});
console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
);

const resultsByShape = {};
for (const [name, shape] of selectEntries(SHAPES)) {
  printHeader(`Shape ${name}: ${JSON.stringify(shape)}`, [
    "Work",
    "ms",
    "D1 queries",
    "Rows read",
    "Rows written",
    "R2 calls",
    "workerd MB",
    "Live heap MB",
    "Command MB",
  ]);
  resultsByShape[name] = await measureShape(shape, (work, result) =>
    printRow([
      work,
      result.ms,
      result.queries,
      result.rowsRead,
      result.rowsWritten,
      result.r2Calls,
      result.workerdMb,
      result.liveMb,
      result.cliMb,
    ]),
  );
}

for (const [, measure] of selectEntries({ cost: measureCostPerEvent })) {
  printHeader("Cost of one event", ["What", "Uses"]);
  for (const row of await measure()) printRow(row);
}

printHeader("Targets", ["Work", "Goal", "Measured", "Result"]);
for (const [, measure] of selectEntries(TARGETS)) for (const row of await measure()) printTarget(row);
if (resultsByShape["100k"] && resultsByShape["1m"])
  for (const row of compareScaling(resultsByShape["100k"], resultsByShape["1m"])) printTarget(row);
