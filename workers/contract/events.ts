import * as z from "zod/mini";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { fitsBytes, ID_PATTERN } from "../../sink/encoding/line.ts";
import { AuditError } from "./errors.ts";
import { FolderPath, Name, OBJECT_TYPE_ERROR, rejectValue, Text, Time } from "./fields.ts";
import { findDetailProblem, hasDuplicateKey, isJsonObject, parseJson, stringifyJson } from "./json.ts";
import { DETAIL_MAX_BYTES } from "./limits.ts";
import { isSingleName } from "./redact/names.ts";
import { validate } from "./validate.ts";

// Schemas for the events and imported rows that are written to the log.

/** A validated `detail`: the object, and the text to store if the redactor finds no secret in it. */
export interface Detail {
  /** Omitted to save memory when many rows are buffered. */
  value?: Record<string, unknown> | undefined;
  text: string;
  /** The row's `alwaysKeep` list. */
  alwaysKeep?: string[] | undefined;
  /** Set if another log has stored this text: as an event's, or in one of that log's own rows. */
  movedAs?: "event" | "own row" | undefined;
}

function checkDetail(value: unknown, context: z.core.ParsePayload, inputText?: string): Detail {
  const reject = (message: string): never => rejectValue(context, message);
  if (!isJsonObject(value) || Object.prototype.toString.call(value) !== "[object Object]")
    return reject('must be a JSON object, such as {"note": "text"}');
  const problem = findDetailProblem(value);
  if (problem) return reject(problem);
  // The redactor reads the parsed value, so it would miss a secret under the first of two duplicate keys.
  if (inputText !== undefined && hasDuplicateKey(inputText, value)) return reject("has a duplicate key in one object");
  const text = inputText ?? stringifyJson(value);
  if (!text.endsWith("}") || !text.isWellFormed()) return reject("must be a plain JSON object");
  return fitsBytes(text, DETAIL_MAX_BYTES)
    ? { value, text }
    : reject(`must be at most ${DETAIL_MAX_BYTES} bytes as JSON`);
}

const DetailObject = z
  .pipe(
    z.custom<Record<string, unknown>>(),
    z.transform((value, context) => checkDetail(value, context)),
  )
  .check(z.meta({ type: "object", description: "At most 16 KiB and 32 levels. Secrets in it are redacted." }));

/** JSON text is not reserialized, so that importing a canonical export preserves its digest. */
const DetailObjectOrText = z
  .pipe(
    z.custom<Record<string, unknown> | string>(),
    z.transform((value, context) =>
      typeof value === "string"
        ? checkDetail(
            tryOrNull(() => parseJson(value)),
            context,
            value.trim(),
          )
        : checkDetail(value, context),
    ),
  )
  .check(
    z.meta({
      type: ["object", "string"],
      description: "An object, or the JSON text of one, which is stored as given, without its line breaks.",
    }),
  );

const OWN_ACTION = /^(?:token\.(?:create|revoke)$|folder\.set$|audit\.)/;

/** Copies the row's `alwaysKeep` and `moved` into its `detail`, which is all that the redactor receives. */
function withRedactionHints<
  Row extends {
    action: string;
    detail?: Detail | null | undefined;
    alwaysKeep?: string[] | undefined;
    moved?: boolean | undefined;
  },
>(row: Row): Row {
  const { action, detail, alwaysKeep, moved } = row;
  if (!detail || !(alwaysKeep || moved)) return row;
  const movedAs = !moved ? undefined : OWN_ACTION.test(action) ? "own row" : "event";
  return { ...row, detail: { ...detail, alwaysKeep, movedAs } };
}

const KEEP_MAX_NAMES = 100;
const KEEP_MESSAGE = `must be a list of at most ${KEEP_MAX_NAMES} names, such as ["token"]`;

export const AuditEventSchema = z
  .strictObject(
    {
      id: z.nullish(
        z
          .string("must be a string")
          .check(
            z.regex(
              /^aud_[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$/,
              "must be aud_ and a UUID; leave it out to have one generated",
            ),
          ),
      ),
      actor: Name,
      action: Name,
      folder: z.nullish(FolderPath),
      target: z.nullish(Text),
      occurredAt: z.nullish(Time),
      detail: z.nullish(DetailObject),
      alwaysKeep: z
        .optional(
          z
            .array(
              z.string(KEEP_MESSAGE).check(z.refine(isSingleName, "must be one name, with no space or dot")),
              KEEP_MESSAGE,
            )
            .check(z.maxLength(KEEP_MAX_NAMES, KEEP_MESSAGE)),
        )
        .check(z.meta({ description: "Names in this row's detail that mark no secret. It is not stored." })),
    },
    OBJECT_TYPE_ERROR,
  )
  .check(z.overwrite(withRedactionHints));

export const ImportRowSchema = z
  .strictObject(
    {
      ...AuditEventSchema.shape,
      id: z.nullish(
        z.string("must be a string").check(z.regex(ID_PATTERN, "must be 1 to 512 printable ASCII characters")),
      ),
      at: Time.check(
        z.refine((at) => Date.parse(at) <= Date.now(), "lies in the future; only past rows can be imported"),
      ),
      via: z.nullish(Text),
      detail: z.nullish(DetailObjectOrText),
      moved: z.optional(z.boolean("must be true or false")).check(
        z.meta({
          description: "The row is from a canonical export. Newer redaction rules are skipped, to preserve its digest.",
        }),
      ),
    },
    OBJECT_TYPE_ERROR,
  )
  .check(z.overwrite(withRedactionHints));

export type AuditEvent = z.input<typeof AuditEventSchema>;
export type ImportRow = z.input<typeof ImportRowSchema>;
export type CheckedEvent = z.output<typeof AuditEventSchema>;
export type CheckedImportRow = z.output<typeof ImportRowSchema>;

/** Validates a body that is one row or a list of rows. */
export function validateRows<T>(schema: z.ZodMiniType<T>, body: unknown): T[] {
  if (!Array.isArray(body)) return [validate(schema, body)];
  if (body.length === 0)
    throw new AuditError("invalid_field", "The body is an empty list. Send at least one row.", { field: "body" });
  return body.map((input, index) => {
    const row = validate(schema, input, "invalid_field", [index]);
    // Parsed details can take twenty times their text's size, which would exceed a Worker's memory limit.
    const { detail } = row as { detail?: Partial<Detail> | null };
    if (detail?.value) detail.value = undefined;
    return row;
  });
}

export const RecordedSchema = z.object({ rows: z.array(z.object({ id: z.string(), at: z.string() })) });
export type Recorded = z.infer<typeof RecordedSchema>;

export const ImportedSchema = z.extend(RecordedSchema, {
  added: z.int().check(z.meta({ description: "How many of the rows were new." })),
});
export type Imported = z.infer<typeof ImportedSchema>;
