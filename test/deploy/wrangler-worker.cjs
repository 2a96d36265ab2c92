// Loads the real wrangler once and runs one command per IPC message. Loading it takes over a second of CPU, which is
// several times the cost of a command. Wrangler's own test suite calls `main` repeatedly in the same way.
const { readFileSync } = require("node:fs");
const Module = require("node:module");
const { Readable } = require("node:stream");

/** Wrangler does not export its entry function. */
function loadMain() {
  const path = require.resolve("wrangler");
  const wrangler = new Module(path);
  // A separate file name gives the modified source its own compile cache entry.
  wrangler.filename = `${path}.main.js`;
  wrangler.paths = Module._nodeModulePaths(path);
  wrangler._compile(`${readFileSync(path, "utf8")}\n;exports.main = main;`, wrangler.filename);
  return wrangler.exports.main;
}

const main = loadMain();
// `main` closes the IPC channel when a command ends.
process.disconnect = () => {};
process.on("disconnect", () => process.exit());

process.on("message", async ({ args, cwd, input }) => {
  const result = { code: 0, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    process[name].write = (chunk) => {
      result[name] += chunk;
      return true;
    };
  }
  Object.defineProperty(process, "stdin", { value: Readable.from([input], { objectMode: false }), configurable: true });
  process.chdir(cwd);
  process.exitCode = 0;
  result.code = await main(args).then(
    () => process.exitCode,
    () => 1,
  );
  process.send(result);
});
