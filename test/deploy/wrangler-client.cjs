// Replaces wrangler's launcher script. It forwards the command line to a `WranglerProcess`, and exits with its result.
const { readFileSync } = require("node:fs");
const { connect } = require("node:net");
const { json } = require("node:stream/consumers");

const request = { args: process.argv.slice(2), cwd: process.cwd(), env: process.env, input: readFileSync(0, "utf8") };
const socket = connect({ host: "127.0.0.1", port: Number(process.env.TEST_WRANGLER_PORT) });
json(socket.end(JSON.stringify(request))).then(({ code, stdout, stderr }) => {
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
});
