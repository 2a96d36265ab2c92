// The page's "Keys and signatures" and "What to believe".
import { createPublicKey, verify } from "node:crypto";
import { hashData, splitLines } from "./rows.ts";

/** The note's text if this key signed it, else null. */
export function openNote(bytes, keyText) {
  const [, origin, id, base64] = /^([^+]+)\+([^+]+)\+(.+)$/.exec(keyText);
  const material = Buffer.from(base64, "base64");
  if (hashData(`${origin}\n`, material).slice(0, 8) !== id) throw new Error("The key's id is wrong.");
  const x = material.subarray(1).toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });

  const [, text, lines] = /^([^\n]*\n)\n((?:— \S+ \S+\n)+)$/.exec(bytes.toString()) ?? [];
  if (!text || bytes.some((byte) => byte < 0x20 && byte !== 0x0a)) return null;
  const signatures = splitLines(lines)
    .filter((line) => line.split(" ")[1] === origin)
    .map((line) => Buffer.from(line.split(" ")[2], "base64"))
    .filter((signature) => signature.toString("hex", 0, 4) === id);
  const isValid = (signature) => verify(null, Buffer.from(text), key, signature.subarray(4));
  return signatures.length > 0 && signatures.every(isValid) ? text : null;
}

/** The note's JSON, with its `hash` and its `signer`, if one of `keys` signed it. */
export function openDocument(bytes, type, keys) {
  for (const signer of bytes ? keys : []) {
    const body = JSON.parse(openNote(bytes, signer) ?? "null");
    if (body?.type === type && body.format === 1 && body.origin === signer.split("+")[0])
      return { ...body, hash: hashData(bytes), signer };
  }
  return null;
}

export const listNames = (bucket, pattern) => [...bucket.keys()].filter((name) => pattern.test(name)).sort();

/** The object of that name, if it has the hash that the name ends in. */
export function readByHash(bucket, name) {
  const bytes = bucket.get(name);
  return bytes && name.endsWith(hashData(bytes)) ? bytes.toString() : null;
}

export const formatReportName = (run, prefix = "runs") =>
  `${prefix}/${String(9_999_999_999 - run).padStart(10, "0")}.note`;
export const formatAmendmentName = ({ day, part, number }) => `amendments/${day}/${part ?? "seal"}-${number}.note`;

const describesChange = ({ kind, findings, erasure }) =>
  kind === "erased"
    ? erasure?.rows.length > 0
    : !erasure && findings.length > 0 && findings.every((one) => one.acknowledged);

/** Returns each report and spare, newest first. `body` is null unless one of `keys` signed it for that run. */
function listReports(sink, keys) {
  const reports = listNames(sink, /^(runs|spares)\/\d{10}\.note$/).map((name) => {
    const [run, body] = [9_999_999_999 - Number(name.slice(-15, -5)), openDocument(sink.get(name), "report", keys)];
    return { name, run, body: body?.run === run ? body : null };
  });
  return reports.sort((a, b) => b.run - a.run);
}

/** Step 1. Also partitions the sink's reports and amendments into trusted and `foreign`. */
export function findState(sink, key) {
  const own =
    listReports(sink, [key]).find(({ body }) => body)?.body ??
    listNames(sink, /^seals\//)
      .map((name) => openDocument(sink.get(name), "seal", [key]))
      .findLast(Boolean);
  if (!own) throw new Error("The key signed nothing here.");
  const { firstDay, retiredKeys } = own;
  const keys = [...retiredKeys.map((retired) => retired.key), key];
  const listed = retiredKeys.flatMap(({ amendments }) => readByHash(sink, `amendments/vouched/${amendments}`) ?? []);
  const named = new Set([...retiredKeys.map(({ lastReport }) => lastReport), ...listed.join("").split("\n")]);
  const isTrusted = (note) => note !== null && (note.signer === key || named.has(note.hash));
  const state = { firstDay, retiredKeys, key, keys, named, isTrusted, report: null, amendments: [], foreign: [] };

  let oldestTrustedRun = null;
  for (const { name, run, body } of listReports(sink, keys)) {
    if (isTrusted(body)) {
      state.report ??= body;
      named.add(body.prev);
      oldestTrustedRun = run;
    } else if (!body || oldestTrustedRun === null || run >= oldestTrustedRun - 1) state.foreign.push(name);
  }
  for (const name of listNames(sink, /^amendments\/\d/)) {
    const amendment = openDocument(sink.get(name), "amendment", keys);
    if (isTrusted(amendment) && formatAmendmentName(amendment) === name && describesChange(amendment))
      state.amendments.push(amendment);
    else state.foreign.push(name);
  }
  state.amendments.sort((a, b) => a.number - b.number);
  return state;
}
