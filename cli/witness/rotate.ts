import { generateKey } from "../../sink/encoding/keys.ts";
import { getActiveKey } from "../sources/active-key.ts";
import { print } from "../terminal.ts";
import { openTarget } from "./open-target.ts";
import { setSecretsAndWait, type TargetOptions } from "./target.ts";

/**
 * WITNESS_PREVIOUS_KEY is the key that last signed. If it were a key that has never signed, nothing in
 * the sink would verify under either key, and the witness would stop.
 */
export async function runRotate(options: TargetOptions): Promise<void> {
  const target = await openTarget(options);
  const { status } = target;
  const replacedKey = await getActiveKey(target.client, status);
  const { privateKey, publicKey } = await generateKey(status.origin);
  const secrets = { WITNESS_KEY: privateKey, WITNESS_PREVIOUS_KEY: replacedKey };
  await setSecretsAndWait(target, secrets, ({ keys }) => keys.current === publicKey);
  if (replacedKey !== status.keys.current) await print(`Dropped, having signed nothing: ${status.keys.current}`);
  await print(`Replaced key: ${replacedKey}\nNew key:      ${publicKey}`);
  await print("Pin the new key once it has signed, which it does in about a minute.");
}
