import type * as z from "zod/mini";
import { AuditError, type ErrorCode, quoteText } from "./errors.ts";

/**
 * Parses `input`, or throws an `AuditError` that names the first invalid field. Each schema message is prefixed with
 * the field's name. `path` is the location of `input` in the body, such as a row's index.
 */
export function validate<T>(
  schema: z.ZodMiniType<T>,
  input: unknown,
  code: ErrorCode = "invalid_field",
  path: PropertyKey[] = [],
): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const { issues } = result.error;
  // A misspelt name also causes a missing field, so it is reported first.
  const unknownName = issues.find((issue) => issue.code === "unrecognized_keys")?.keys[0];
  if (unknownName !== undefined) throw createUnknownNameError(schema, unknownName, code, path);
  const issue = issues[0] as z.core.$ZodIssue;
  // A repeated parameter has one name, whichever of its values is invalid.
  const field = formatFieldPath([...path, ...(code === "invalid_parameter" ? issue.path.slice(0, 1) : issue.path)]);
  throw new AuditError(code, `${field || "The body"} ${issue.message}.`, { field: field || "body" });
}

function createUnknownNameError(schema: z.ZodMiniType, name: string, code: ErrorCode, path: PropertyKey[]): AuditError {
  const names = Object.keys((schema as z.ZodMiniObject).shape ?? {});
  const validNames = [...names, ...(names.includes("search") ? ["detail.<path>"] : [])].join(", ");
  const location = path.length > 0 ? ` in ${formatFieldPath(path)}` : "";
  const hint = validNames ? `Use one of: ${validNames}.` : "Leave it out.";
  const noun = code === "invalid_parameter" ? "parameter" : "field";
  return new AuditError(code, `Unknown ${noun} ${quoteText(name)}${location}. ${hint}`, {
    field: formatFieldPath([...path, name.slice(0, 80)]),
  });
}

const formatFieldPath = (path: PropertyKey[]): string =>
  path
    .map((step, index) => (typeof step === "number" ? `[${step}]` : `${index > 0 ? "." : ""}${String(step)}`))
    .join("");
