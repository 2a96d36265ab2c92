// Preloaded into the command and wrangler, so that a test can never reach a real account or any other host.
const { appendFileSync } = require("node:fs");
const { Socket } = require("node:net");

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [options] = args.flat();
  // For a proxied request, fetch passes the target's name as `host`, and a synchronous `lookup` of the proxy's address.
  let address = options.host;
  options.lookup?.(options.host, {}, (_error, resolvedAddress) => {
    address = resolvedAddress;
  });
  if (["127.0.0.1", "127.0.0.2"].includes(address)) return connect.apply(this, args);
  appendFileSync(process.env.STRAY_CONNECTIONS, `${options.host ?? options.path ?? options}\n`);
  throw new Error("A test may connect only to 127.0.0.1 and 127.0.0.2.");
};
