import type * as z from "zod/mini";
import { AuditError, quoteText } from "./errors.ts";
import { REPEATABLE } from "./filters.ts";
import { validate } from "./validate.ts";

/** Validates a request's parameters, which are a query string or, from the library, an object. */
export function checkQuery<T>(schema: z.ZodMiniType<T>, query: object): T {
  const input = query instanceof URLSearchParams ? readQuery(query) : query;
  // Zod skips this key in a schema with a catchall.
  if (Object.hasOwn(Object(input), "__proto__"))
    throw new AuditError("invalid_parameter", 'Unknown parameter "__proto__". Leave it out.', { field: "__proto__" });
  return validate(schema, input, "invalid_parameter");
}

function readQuery(parameters: URLSearchParams): Record<string, string | string[]> {
  const query = new Map<string, string | string[]>();
  parameters.forEach((value, name) => {
    const previousValue = query.get(name);
    if (previousValue !== undefined && !REPEATABLE.includes(name))
      throw new AuditError("invalid_parameter", `The parameter ${quoteText(name)} is given twice. Give it once.`, {
        field: name,
      });
    query.set(name, previousValue === undefined ? value : [previousValue, value].flat());
  });
  return Object.fromEntries(query);
}
