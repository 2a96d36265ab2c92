import { once } from "node:events";
import { createServer, request as sendRequest } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";

/** Starts an HTTP proxy on loopback that forwards every request to `targetPort` on loopback, whatever its host. */
export async function startProxy(targetPort) {
  /** The `host:port` of each request or tunnel. */
  const hosts = [];
  const target = { host: "127.0.0.1", port: targetPort };
  const server = createServer((request, response) => {
    const { hostname, port, pathname, search } = new URL(request.url);
    hosts.push(`${hostname}:${port || 80}`);
    const options = {
      ...target,
      method: request.method,
      path: pathname + search,
      headers: request.headers,
      agent: false,
    };
    const upstream = sendRequest(options, (upstreamResponse) =>
      pipeline(upstreamResponse, response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers), () => {}),
    );
    pipeline(request, upstream, (error) => error && response.destroy());
  }).on("connect", (request, socket) => {
    hosts.push(request.url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(target), socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return {
    hosts,
    env: { http_proxy: url, https_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url, no_proxy: "", NO_PROXY: "" },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}
