import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readTimestamp } from "../../sink/timestamps/reply.ts";
import { requestTimestamp, TimestampError } from "../../sink/timestamps/request.ts";
import { useAuthority } from "../harness/authority.ts";

const authority = useAuthority();
const HASH = "0f".repeat(32);
const PAST = "2025-03-02T03:00:05.000Z";

function checkWithOpenssl(bytes) {
  writeFileSync(join(authority.folder, "reply.tsr"), bytes);
  return `${authority.openssl(`ts -verify -in reply.tsr -digest ${HASH} -CAfile ${authority.root.file}`)}`;
}

test("openssl accepts the reply, and each request has its own nonce", async () => {
  const bytes = await requestTimestamp(authority.url.replace("//", "//ann:secret@"), HASH);
  expect(checkWithOpenssl(bytes)).toContain("Verification: OK");

  authority.time = PAST;
  const past = await requestTimestamp(authority.url, HASH, { sinceMs: Date.parse(PAST) });
  expect(checkWithOpenssl(past)).toContain("Verification: OK");
  expect(readTimestamp(past)).toEqual({ hash: HASH, time: PAST });

  const [first, second] = authority.requests;
  expect(first.query).not.toEqual(second.query);
  expect(first.headers).toMatchObject({
    "content-type": "application/timestamp-query",
    authorization: `Basic ${btoa("ann:secret")}`,
  });
});

test.each([
  [{ lie: "hangs" }, /did not respond/, 200],
  [{ lie: "stalls" }, /did not respond/, 200],
  [{ lie: "fails" }, /HTTP 503/],
  [{ lie: "redirects" }, /HTTP 307/],
  [{ lie: "floods" }, /longer than 65536 bytes/],
  [{ lie: "babbles" }, /not an RFC 3161 reply/],
  [{ lie: "refuses" }, /rejected by the authority/],
  [{ lie: "otherHash" }, /another hash/],
  [{ lie: "otherNonce" }, /different nonce/],
  [{ lie: "noCertificate" }, /does not contain the certificate/],
  [{ lie: "badSignature" }, /invalid signature/],
  [{ time: PAST }, /dated 2025-03-02.*outside the expected time/],
  [{ time: "2098" }, /dated 2098-01-01.*outside the expected time/],
])("an authority set to %j is rejected, without its URL", async (settings, reason, timeoutMs = undefined) => {
  Object.assign(authority, settings);
  const error = await requestTimestamp(authority.url, HASH, { timeoutMs }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(TimestampError);
  expect(error.message).toMatch(reason);
  expect([error.cause, /127\.0\.0\.1|tsr/.test(error.message)]).toEqual([undefined, false]);
});
