import { FIELD_MAX_BYTES, fitsBytes } from "../../../sink/encoding/line.ts";
import { createNameClassifier, type NameClassifier, type NameLists } from "./names.ts";
import { redactUnambiguousShapes } from "./shapes.ts";
import { redactUrlEncoded } from "./text.ts";
import { isSecret, REDACTED } from "./values.ts";

// Rows are looked up by `target`, so only unambiguous secrets are removed from it. `token:a1b2c3d4` is an id there.

const QUERY_PARAMETER = /([?&#]([\w.%[\]-]{1,128})=)([^\s&#"'<>]+)/g;
/** Under an ambiguous name such as `token`, a short word, a short number or a blockchain address is plain. */
const PLAIN_VALUE = /^(?:[a-z]{1,7}|\d{1,5}|0x[\da-f]{40})$/i;
/** Replaces `REDACTED` in a target that would otherwise exceed `FIELD_MAX_BYTES`. */
const SHORT_MASK = "*";

export interface TargetRow {
  target?: string | null | undefined;
  alwaysKeep?: string[] | undefined;
  moved?: boolean | undefined;
}

function redactOnce(text: string, classifyName: NameClassifier): string {
  const redacted = redactUnambiguousShapes(text).replace(QUERY_PARAMETER, (match, prefix, field, value) => {
    const { kind, isUnambiguous } = classifyName(field);
    const isCandidate = kind === "always" || (kind === "secret" && isUnambiguous) || !PLAIN_VALUE.test(value);
    return isCandidate && isSecret(kind, value) ? prefix + REDACTED : match;
  });
  return redactUrlEncoded(redacted, (decoded) => redactOnce(decoded, classifyName));
}

/** Returns the `target` to store. A moved row keeps its target, which its digest covers and no earlier release redacted. */
export function redactTarget({ target = null, alwaysKeep = [], moved }: TargetRow, names: NameLists): string | null {
  if (!target || moved) return target;
  const classifyName = createNameClassifier({ ...names, alwaysKeep: [...(names.alwaysKeep ?? []), ...alwaysKeep] });
  const mask = (text: string): string => text.replaceAll(REDACTED, SHORT_MASK);
  const isFixedPoint = (text: string): boolean => mask(redactOnce(text, classifyName)) === mask(text);
  if (isFixedPoint(target)) return target;
  const redacted = redactOnce(target, classifyName);
  return [redacted, mask(redacted)].find((text) => fitsBytes(text, FIELD_MAX_BYTES) && isFixedPoint(text)) ?? REDACTED;
}
