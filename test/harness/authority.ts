import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { fromBER, Integer, Sequence } from "asn1js";
import { SignedData, TimeStampReq, TimeStampResp } from "pkijs";
import { afterAll, beforeAll, beforeEach } from "vitest";

export const FOR_STAMPS = "extendedKeyUsage = critical, timeStamping";
export const FOR_ISSUING = "basicConstraints = critical, CA:true";

const CONFIG = `[ca]
default_ca = issuing
[issuing]
database = index
serial = serial
new_certs_dir = .
default_md = sha256
policy = names
[names]
commonName = supplied
[req]
distinguished_name = names
[tsa]
default_tsa = stamping
[stamping]
serial = stamp-serial
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = $ENV::CERT_ID_HASH
`;

const formatGeneralizedTime = (time) => `${new Date(time).toISOString().replace(/\D/g, "").slice(0, 14)}Z`;
const encodeSequence = (...value) => Buffer.from(new Sequence({ value }).toBER());
const createStatus = (value) => new Sequence({ value: [new Integer({ value })] });

function editRequest(query, change) {
  const request = TimeStampReq.fromBER(query);
  change(request);
  return Buffer.from(request.toSchema().toBER());
}

/** Faulty responses. Each returns the body, or handles `response` itself. */
const FAULTY_RESPONSES = {
  hangs() {},
  stalls: ({ response }) => void response.writeHead(200).write("0"),
  fails: ({ response }) => void response.writeHead(503).end(),
  redirects: ({ response }) => void response.writeHead(307, { location: "/elsewhere" }).end(),
  floods: () => randomBytes(200_000),
  babbles: () => "<html>Sign in</html>",
  refuses: () => encodeSequence(createStatus(2)),
  otherHash: ({ query, reply }) =>
    reply(editRequest(query, ({ messageImprint }) => messageImprint.hashedMessage.valueBlock.valueHexView.fill(7))),
  otherNonce: ({ query, reply }) => reply(editRequest(query, (request) => (request.nonce = new Integer({ value: 7 })))),
  noCertificate: ({ query, reply }) => reply(editRequest(query, (request) => (request.certReq = false))),
  badSignature({ query, reply }) {
    const bytes = reply(query);
    bytes[bytes.length - 1] ^= 1;
    return bytes;
  },
};

/** A real RFC 3161 authority on loopback: openssl, with a root of its own that is valid from 2000 to 2099. */
export class Authority {
  /** The time to stamp, as anything that Date takes. Null for now. */
  time = null;
  /** A name in FAULTY_RESPONSES, or null. */
  lie = null;
  /** The requests received, as `{path, headers, query}`. */
  requests = [];

  async start() {
    this.folder = mkdtempSync(join(tmpdir(), "signpost-audit-authority-"));
    this.#write("config", CONFIG);
    this.root = this.issue({ issuer: null, extensions: FOR_ISSUING });
    this.signer = this.issue();
    /** For --timestamp-ca. */
    this.rootFile = join(this.folder, this.root.file);
    this.server = createServer(async (request, response) => {
      const query = await buffer(request);
      this.requests.push({ path: request.url, headers: request.headers, query });
      const reply = (timestampQuery) => this.#reply(timestampQuery);
      const body = this.lie ? FAULTY_RESPONSES[this.lie]({ query, reply, response }) : reply(query);
      if (body) response.writeHead(200, { "content-type": "application/timestamp-reply" }).end(body);
    });
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.server.address().port}/tsr`;
    return this;
  }

  stop() {
    this.server.close().closeAllConnections();
    rmSync(this.folder, { recursive: true });
  }

  /** A certificate, self-signed if `issuer` is null. One made `like` another has its name, serial number and key. */
  issue({ issuer = this.root, extensions = FOR_STAMPS, from = "2000", until = "2099", like, isRsa = false } = {}) {
    const name = like?.name ?? `1${randomBytes(8).toString("hex").slice(1)}`;
    const [file, key] = [`${randomBytes(8).toString("hex")}.pem`, `${name}.key`];
    if (!like) {
      const pair = generateKeyPairSync(isRsa ? "rsa" : "ec", { modulusLength: 2048, namedCurve: "P-256" });
      this.#write(key, pair.privateKey.export({ type: "pkcs8", format: "pem" }));
    }
    for (const [path, text] of Object.entries({ index: "", serial: name, extensions })) this.#write(path, text);
    this.openssl(`req -new -key ${key} -subj /CN=${name} -out request`);
    const signing = issuer ? `-cert ${issuer.file} -keyfile ${issuer.key}` : `-selfsign -keyfile ${key}`;
    const dates = `-startdate ${formatGeneralizedTime(from)} -enddate ${formatGeneralizedTime(until)}`;
    this.openssl(
      `ca -batch -notext -in request${extensions && " -extfile extensions"} ${signing} ${dates} -out ${file}`,
    );
    return { name, file, key, pem: readFileSync(join(this.folder, file), "utf8") };
  }

  /**
   * A reply for `hash`, made without the server. `chain` is the certificates to send with the signer's, or with
   * `cms: "-cades -nocerts"` in its place. `cms` holds options of `openssl cms -sign`.
   */
  stamp(hash, options = {}) {
    return this.#reply(this.openssl(`ts -query -cert -sha256 -digest ${hash}`), options);
  }

  openssl(command, input = "", env = {}) {
    const settings = { ...process.env, OPENSSL_CONF: join(this.folder, "config"), CERT_ID_HASH: "sha256", ...env };
    return execFileSync("openssl", command.split(" "), { cwd: this.folder, input, env: settings, stdio: "pipe" });
  }

  /** `openssl ts` cannot set the time and rejects an invalid signer, so for those `openssl cms` signs its content again. */
  #reply(query, { time = this.time, signer = this.signer, chain = [], cms, certIdHash = "sha256" } = {}) {
    this.#write("query", query);
    const command = `ts -reply -queryfile query -signer ${this.signer.file} -inkey ${this.signer.key}`;
    const reply = this.openssl(command, "", { CERT_ID_HASH: certIdHash });
    if (time === null && signer === this.signer && chain.length === 0 && cms === undefined) return reply;

    const token = new SignedData({ schema: TimeStampResp.fromBER(reply).timeStampToken.content });
    const content = Buffer.from(token.encapContentInfo.eContent.getValue());
    if (time !== null) content.write(formatGeneralizedTime(time), content.toString("latin1").search(/\d{14}Z/));
    this.#write("chain", chain.map(({ pem }) => pem).join(""));
    const form = "-binary -nodetach -nosmimecap -outform DER -econtent_type id-smime-ct-TSTInfo";
    const options = `${cms ?? "-cades"}${chain.length > 0 ? " -certfile chain" : ""}`;
    const signed = this.openssl(`cms -sign ${form} -signer ${signer.file} -inkey ${signer.key} ${options}`, content);
    return encodeSequence(createStatus(0), fromBER(signed).result);
  }

  #write(name, content) {
    writeFileSync(join(this.folder, name), content);
  }
}

/** One authority for a test file, whose `time`, `lie` and `requests` are reset before each test. */
export function useAuthority() {
  const authority = new Authority();
  beforeAll(async () => void (await authority.start()));
  beforeEach(() => void Object.assign(authority, { time: null, lie: null, requests: [] }));
  afterAll(() => authority.stop());
  return authority;
}
