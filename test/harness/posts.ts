import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach } from "vitest";

/** A receiver on loopback for the witness's posts. `getSettings()` returns the secrets that make the witness post to it. */
export function useWebhookReceiver() {
  const received = [];
  const receiver = {
    /** The HTTP status of its responses. */
    status: 200,
    getSettings() {
      const url = `http://127.0.0.1:${server.address().port}`;
      return { WITNESS_HEARTBEAT_URL: `${url}/heartbeat`, WITNESS_ALERT_URL: `${url}/alert` };
    },
    /** The `status` of each post that was accepted while `work` ran. */
    async recordStatuses(work) {
      received.length = 0;
      await work();
      return received.map(({ status }) => status);
    },
    getLastText: () => received.at(-1).text,
  };
  const server = createServer(async (request, response) => {
    const body = await json(request);
    if (receiver.status === 200) received.push(body);
    response.writeHead(receiver.status).end();
  });
  beforeAll(() => once(server.listen(0, "127.0.0.1"), "listening").then(() => {}));
  beforeEach(() => {
    receiver.status = 200;
  });
  afterAll(() => void server.close().closeAllConnections());
  return receiver;
}
