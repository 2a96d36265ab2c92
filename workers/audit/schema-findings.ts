import { createFinding, type Finding } from "../../sink/documents/finding.ts";
import { quoteText } from "../contract/errors.ts";
import type { Database } from "./database.ts";
import { findSchemaChanges } from "./schema.ts";

/** Returns the schema changes as findings, and whether `audit_log` exists. It reads no row of the log. */
export async function checkSchema(db: Database): Promise<{ findings: Finding[]; hasLog: boolean }> {
  const changes = await findSchemaChanges(db);
  return {
    hasLog: !changes.some(({ name, change }) => name === "audit_log" && change === "removed"),
    findings: changes.map(({ type, name, change, definition }) =>
      createFinding({
        kind: "schema",
        day: null,
        message: `The log's ${type} ${quoteText(name)} was ${change}.`,
        evidence: `${change} ${definition}`,
      }),
    ),
  };
}
