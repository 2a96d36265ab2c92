import * as z from "zod/mini";
import type { Window } from "../../../sink/encoding/line.ts";
import { toWindow, WINDOW, WINDOW_ORDER_CHECK } from "../../contract/fields.ts";
import { validate } from "../../contract/validate.ts";

/** Each bound is a UTC date or an RFC 3339 time. */
export interface WindowInput {
  since?: string | null | undefined;
  until?: string | null | undefined;
}

/** Strict, because a misspelt bound would otherwise widen the window to the whole log. */
const WindowSchema = z.strictObject(WINDOW).check(WINDOW_ORDER_CHECK);

export const checkWindow = ({ since, until, ...otherFields }: WindowInput): Window =>
  toWindow(
    validate(
      WindowSchema,
      { ...otherFields, since: since ?? undefined, until: until ?? undefined },
      "invalid_parameter",
    ),
  );
