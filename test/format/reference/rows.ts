// The page's "Rows", and helpers for hashes and days.
import { createHash } from "node:crypto";

export const hashData = (...data) => data.reduce((sum, chunk) => sum.update(chunk), createHash("sha256")).digest("hex");

const ESCAPES = { '"': '\\"', "\\": "\\\\", "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r" };
const escapeCharacter = (char) => ESCAPES[char] ?? (char < " " ? `\\u00${Buffer.from(char).toString("hex")}` : char);
const encodeValue = (value) => (value === null ? "null" : `"${[...value].map(escapeCharacter).join("")}"`);
export const formatLine = (values) => `[${values.map(encodeValue).join(",")}]\n`;
export const splitLines = (text) => text.match(/[^\n]*\n/g) ?? [];

export const getRowKey = (line) => JSON.parse(line).slice(0, 2).reverse();
const compareBytes = (a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b));
export const isAbove = ([at, id], bound) => (compareBytes(at, bound[0]) || compareBytes(id, bound[1])) > 0;
export const computeFingerprint = (line) => formatLine([...getRowKey(line), hashData(line).slice(0, 32)]);
export const computeDayDigest = (digests) =>
  digests.length === 1 ? digests[0] : hashData(...digests.map((one) => `${one}\n`));

export const HOUR_MS = 3_600_000;
export const addDays = (day, count) => new Date(Date.parse(day) + count * 24 * HOUR_MS).toISOString().slice(0, 10);
export const getDayStart = (day) => `${day}T00:00:00.000Z`;

export const getFingerprintId = (fingerprint) => JSON.parse(fingerprint)[1];
