import * as fc from "fast-check";
import { generateKey, parseVerifierKey } from "../../sink/encoding/keys.ts";
import { openNote } from "../../sink/encoding/note.ts";
import { ORIGIN } from "../harness/log.ts";
import { getSealKey } from "./direct-access.ts";

// Store failures and key rotations for the property tests and the enumerations of faults.

/** An arbitrary in which up to three of a run's first `calls` calls fail, before or after they take effect. */
export const generateFaults = (calls) =>
  fc.array(fc.record({ call: fc.nat(calls), stored: fc.boolean() }), { maxLength: 3 });

export function failCalls(log, faults) {
  let calls = 0;
  return log.interceptCalls(({ worker }) => {
    const count = worker === "witness" ? calls++ : -1;
    const fault = faults.find(({ call }) => call === count);
    return fault && { error: "The store is down.", stored: fault.stored };
  });
}

/** Calls `getFault(name)` for each call of `work`. Calls overlap, so a name is the arguments and an occurrence count. */
export async function runWithNamedCalls(log, getFault, work) {
  const counts = new Map();
  await log.interceptCalls(({ op, key, sql, params }) => {
    const call = `${op} ${key ?? sql + params}`;
    counts.set(call, (counts.get(call) ?? 0) + 1);
    return getFault(`${call} #${counts.get(call)}`);
  });
  const result = await work();
  await log.interceptCalls(null);
  return result;
}

/** Replaces `key` and returns the new one. Returns `key` if it has signed nothing, since it then cannot be retired. */
export async function rotateKey(log, key) {
  const { head, lastRun } = await log.owner.witness();
  const keys = [await parseVerifierKey(key.publicKey)];
  const notes = await Promise.all([getSealKey(head.day), lastRun.key].map(log.sink.get));
  if (!(await Promise.all(notes.map((note) => openNote(note, keys)))).some((opened) => "signer" in opened)) return key;
  const next = await generateKey(ORIGIN);
  await log.configureWitness({ WITNESS_KEY: next.privateKey, WITNESS_PREVIOUS_KEY: key.publicKey });
  return next;
}
