// An application that has installed the package. Each expected error shows that a type arrived, and is not `any`.
import { type AuditPage, ceilingForPerson, listAudit, prepareAuditRow } from "signpost-audit";
import { AuditClient } from "signpost-audit/client";

export default {
  async fetch(_request: Request, env: { DB: D1Database }): Promise<Response> {
    await env.DB.batch([prepareAuditRow(env.DB, { actor: "ada", action: "note.create" })]);
    const page: AuditPage = await listAudit(env.DB, ceilingForPerson("owner"));
    return Response.json({ actors: page.rows.map((row) => row.actor), client: typeof AuditClient });
  },
};

export async function checkTypeErrors(db: D1Database, client: AuditClient): Promise<void> {
  // @ts-expect-error An event needs an action.
  prepareAuditRow(db, { actor: "ada" });
  // @ts-expect-error A read needs a scope.
  await listAudit(db);
  // @ts-expect-error A count is a number.
  const _entries: string = (await client.page()).integrity.entries;
}
