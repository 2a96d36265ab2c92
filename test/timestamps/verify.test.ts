import { X509Certificate } from "node:crypto";
import { expect, test } from "vitest";
import { parseAuthorities } from "../../sink/timestamps/authorities.ts";
import { readTimestamp } from "../../sink/timestamps/reply.ts";
import { verifyTimestamp } from "../../sink/timestamps/verify.ts";
import { FOR_ISSUING, FOR_STAMPS, useAuthority } from "../harness/authority.ts";

const authority = useAuthority();
const STAMP = { hash: "0f".repeat(32), time: "2020-06-01T12:00:00.000Z" };

// Every reply here is for one hash and is derived from the same `openssl ts` output, so that is computed only once.
const runOpenssl = authority.openssl.bind(authority);
const outputsByCommand = new Map();
authority.openssl = (command, input, env) =>
  command.startsWith("ts ")
    ? outputsByCommand.getOrInsertComputed(JSON.stringify([command, env]), () => runOpenssl(command, input, env))
    : runOpenssl(command, input, env);

const issueCertificate = (options) => authority.issue(options);
const issueCa = (extraExtensions = "", options = {}) =>
  issueCertificate({ extensions: `${FOR_ISSUING}${extraExtensions}`, ...options });
const createReply = (options) => authority.stamp(STAMP.hash, { time: STAMP.time, ...options });
const verifyReply = (bytes, trusted = authority.root) => verifyTimestamp(bytes, parseAuthorities(trusted.pem));
const createSignerOptions = (options) => ({ signer: issueCertificate(options) });
/** Returns options with a signer under the CAs in `chain`, whose first is the signer's issuer. */
const createChainOptions = (...chain) => ({ signer: issueCertificate({ issuer: chain[0] }), chain });

test.each([
  ["an RSA signer", () => ({ ...createSignerOptions({ isRsa: true }), cms: "-cades -md sha512" })],
  ["a certificate that has since expired", () => createSignerOptions({ until: "2021" })],
  [
    "an intermediate",
    () => createChainOptions(issueCa(", pathlen:0\nextendedKeyUsage = timeStamping\nkeyUsage = keyCertSign")),
  ],
])("a reply is valid with %s", async (_, options) => {
  expect(await verifyReply(createReply(options()))).toEqual(STAMP);
});

test.each(["sha1", "sha256"])("openssl's own reply holds with its certificate named by %s", async (certIdHash) => {
  const bytes = createReply({ time: null, certIdHash });
  for (const trusted of [authority.root, authority.signer])
    expect(await verifyReply(bytes, trusted)).toEqual({ hash: STAMP.hash, time: readTimestamp(bytes).time });
});

test("a certificate with no extensions may issue only if it is trusted itself", async () => {
  const plain = issueCertificate({ extensions: "" });
  const bytes = createReply(createChainOptions(plain));
  expect([await verifyReply(bytes, plain), await verifyReply(bytes)]).toEqual([STAMP, { errorCode: "untrusted" }]);
});

test("a root is trusted when the reply has it cross-signed by one that is not trusted, as DigiCert's replies do", async () => {
  const crossSigned = issueCa("", { like: authority.root, issuer: issueCa("", { issuer: null }) });
  expect(await verifyReply(createReply({ chain: [crossSigned] }))).toEqual(STAMP);
});

test.each([
  ["untrusted", "a self-signed certificate", () => createSignerOptions({ issuer: null })],
  ["untrusted", "a root of its own", () => createChainOptions(issueCa("", { issuer: null }))],
  ["untrusted", "a stamp from before its certificate", () => createSignerOptions({ from: "2021" })],
  ["untrusted", "a stamp from after its certificate", () => createSignerOptions({ until: "2019" })],
  ["untrusted", "an expired intermediate", () => createChainOptions(issueCa("", { until: "2019" }))],
  ["untrusted", "an issuer that is no CA", () => createChainOptions(authority.signer)],
  ["untrusted", "an issuer for web servers only", () => createChainOptions(issueCa("\nextendedKeyUsage = serverAuth"))],
  [
    "untrusted",
    "an unknown condition",
    () => createSignerOptions({ extensions: `${FOR_STAMPS}\n1.2.3 = critical, ASN1:NULL` }),
  ],
  [
    "untrusted",
    "a path that is too long",
    () => {
      const upper = issueCa(", pathlen:0");
      return createChainOptions(issueCa("", { issuer: upper }), upper);
    },
  ],
  [
    "untrusted",
    "issuers that issue each other",
    () => {
      const first = issueCa("", { issuer: null });
      const second = issueCa("", { issuer: first });
      return createChainOptions(second, issueCa("", { like: first, issuer: second }));
    },
  ],
  ["not-for-timestamps", "no usage", () => createSignerOptions({ extensions: "keyUsage = digitalSignature" })],
  [
    "not-for-timestamps",
    "a usage not critical",
    () => createSignerOptions({ extensions: "extendedKeyUsage = timeStamping" }),
  ],
  ["not-for-timestamps", "a second usage", () => createSignerOptions({ extensions: `${FOR_STAMPS}, serverAuth` })],
  ["wrong-certificate", "no signing-certificate attribute", () => ({ cms: "-md sha256" })],
  [
    "wrong-certificate",
    "a swapped one",
    () => ({ cms: "-cades -nocerts", chain: [issueCertificate({ like: authority.signer })] }),
  ],
  ["bad-signature", "SHA-1", () => ({ cms: "-cades -md sha1" })],
])("the error is %s with %s", async (errorCode, _, options) => {
  expect(await verifyReply(createReply(options()))).toEqual({ errorCode });
});

test("a certificate that only names the trusted root as its issuer is untrusted", async () => {
  const bytes = createReply();
  const der = new X509Certificate(authority.signer.pem).raw;
  const forged = Buffer.from(der);
  forged[forged.length - 1] ^= 1;
  const signer = { ...authority.signer, file: "forged.pem" };
  authority.openssl(`x509 -inform DER -out ${signer.file}`, forged);
  expect([await verifyReply(bytes), await verifyReply(createReply({ signer }))]).toEqual([
    STAMP,
    { errorCode: "untrusted" },
  ]);
});

test("an edited reply fails, or yields the original timestamp", async () => {
  const bytes = createReply();
  const flipBit = (index) => bytes.map((byte, at) => (at === index ? byte ^ 1 : byte));
  for (const index of [bytes.indexOf("20200601") + 3, bytes.indexOf(STAMP.hash, 0, "hex")]) {
    expect(readTimestamp(flipBit(index))).toEqual({ hash: expect.any(String), time: expect.any(String) });
    expect(await verifyReply(flipBit(index))).toEqual({ errorCode: "bad-signature" });
  }
  for (let index = 0; index < bytes.length; index += 11)
    expect(await verifyReply(flipBit(index))).toBeOneOf([STAMP, { errorCode: expect.any(String) }]);
  for (const damaged of [bytes.subarray(0, -1), Buffer.concat([bytes, Buffer.of(0)]), new Uint8Array()])
    expect([readTimestamp(damaged), await verifyReply(damaged)]).toEqual([null, { errorCode: "malformed" }]);
});

test("a bundle is read with a byte-order mark, CRLF and comments, and a damaged one is named", async () => {
  const { root, signer } = authority;
  const pem = `\ufeff${signer.pem}\n# The root - keep it\nsubject=CN=x\n${root.pem.trim()}`.replaceAll("\n", "\r\n");
  expect(parseAuthorities(pem)).toHaveLength(2);
  expect(await verifyReply(createReply(createSignerOptions()), { pem })).toEqual(STAMP);
  for (const damaged of [root.pem.slice(0, 200), root.pem.replace(/\n.*\n/, "\n")])
    expect(() => parseAuthorities(signer.pem + damaged)).toThrow("truncated or corrupt at certificate 2");
  for (const other of ["", `${new X509Certificate(root.pem).raw}`])
    expect(() => parseAuthorities(other)).toThrow(/no "-----BEGIN CERTIFICATE-----".*-inform DER/);
});
