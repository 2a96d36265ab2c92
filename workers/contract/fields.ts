import * as z from "zod/mini";
import { fitsBytes } from "../../sink/encoding/line.ts";
import { FIELD_MAX_BYTES } from "./limits.ts";
import { parseTime } from "./time.ts";

// The field schemas that requests share. Each message is a predicate, to be prefixed with its field's name.

const createTypeError = (expected: string) => ({
  error: (issue: { input?: unknown }) =>
    issue.input === undefined ? `is required: give ${expected}` : `must be ${expected}`,
});

export const OBJECT_TYPE_ERROR = { error: "must be a JSON object" };

export const Text = z.string(createTypeError("a string")).check(
  z.refine((text) => fitsBytes(text, FIELD_MAX_BYTES), {
    error: `must be at most ${FIELD_MAX_BYTES} bytes of UTF-8`,
    abort: true,
  }),
  z.refine((text) => text.isWellFormed(), "contains a lone surrogate; send well-formed Unicode"),
  z.meta({ maxLength: FIELD_MAX_BYTES }),
);

export const Name = Text.check(z.minLength(1, "must not be empty"));

export const FolderPath = Name.check(
  z.refine(
    (path) => !/(^|\/)\.{0,2}(\/|$)|\p{Cc}/u.test(path),
    "must be a path such as hr/pay: no slash at either end, no empty, . or .. segment, and no control character",
  ),
);

/** Fails the transform that was given `context`. */
export function rejectValue(context: z.core.ParsePayload, message: string): never {
  context.issues.push({ code: "custom", message, input: context.value });
  return z.NEVER;
}

function createTimeField(roundUp: boolean) {
  return z.pipe(
    z.string(createTypeError("a time such as 2027-01-02T03:04:05Z")),
    z.transform((text, context) => {
      const parsed = parseTime(text, roundUp);
      return "time" in parsed ? parsed.time : rejectValue(context, parsed.problem);
    }),
  );
}

export const Time = createTimeField(false).check(
  z.meta({ description: "An RFC 3339 time at any offset, or a UTC date." }),
);
const Bound = createTimeField(true);

export const createEnumField = <const T extends readonly string[]>(values: T) =>
  z.enum(values, createTypeError(`one of ${values.join(", ")}`));

/** Parameters arrive as text over HTTP, and typed through the library. */
export const Flag = z.pipe(
  z.transform((value): unknown => (value === "true" ? true : value === "false" ? false : value)),
  z.boolean("must be true or false"),
);

export function createCountField(max: number) {
  const message = `must be an integer from 1 to ${max}`;
  return z.pipe(
    z.transform((value): unknown => (typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value)),
    z.int(message).check(z.minimum(1, message), z.maximum(max, message)),
  );
}

export const Cursor = z.string("must be a string").check(z.meta({ description: "The `next` of the previous page." }));

export const WINDOW = {
  since: z.optional(Bound).check(z.meta({ description: "Inclusive. A UTC date or an RFC 3339 time." })),
  until: z.optional(Bound).check(z.meta({ description: "Exclusive. A UTC date or an RFC 3339 time." })),
};

export const WINDOW_ORDER_CHECK = z.refine<{ since?: string | undefined; until?: string | undefined }>(
  ({ since, until }) => since === undefined || until === undefined || since <= until,
  { path: ["since"], error: "is after until; swap them" },
);

export const toWindow = (query: { since?: string | undefined; until?: string | undefined }) => ({
  since: query.since ?? null,
  until: query.until ?? null,
});
