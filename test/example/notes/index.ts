// A small notes service that keeps its audit log in its own database. docs/library.md quotes it.

import {
  AuditError,
  ceilingForPerson,
  ERROR_STATUS,
  listAudit,
  prepareAuditRow,
  prepareFolderRule,
  scopeForMember,
} from "signpost-audit";
import { findSession, type Session } from "./session.ts";

async function createNote(db: D1Database, session: Session, note: { id: string; text: string }) {
  await db.batch([
    db.prepare("INSERT INTO notes VALUES (?, ?, ?, 1)").bind(note.id, session.user, note.text),
    prepareAuditRow(
      db,
      { actor: session.user, action: "note.create", folder: `notes/${session.user}`, target: note.id },
      { via: session.id },
    ),
  ]);
  return new Response(null, { status: 201 });
}

async function editNote(db: D1Database, session: Session, edit: { id: string; text: string; version: number }) {
  const [update] = await db.batch([
    db
      .prepare("UPDATE notes SET text = ?, version = version + 1 WHERE id = ? AND author = ? AND version = ?")
      .bind(edit.text, edit.id, session.user, edit.version),
    prepareAuditRow(
      db,
      {
        actor: session.user,
        action: "note.update",
        folder: `notes/${session.user}`,
        target: edit.id,
        detail: { version: edit.version + 1 },
      },
      { via: session.id, onlyIfChanged: true },
    ),
  ]);
  return new Response(null, { status: update?.meta.changes ? 204 : 409 });
}

async function shareNotes(db: D1Database, session: Session, readers: string[]) {
  await db.batch([
    db.prepare("REPLACE INTO sharing VALUES (?, ?)").bind(session.user, JSON.stringify(readers)),
    ...prepareFolderRule(
      db,
      { path: `notes/${session.user}`, posture: "sealed", readers: [session.user, ...readers] },
      { actor: session.user, via: session.id },
    ),
  ]);
  return new Response(null, { status: 204 });
}

async function showActivity(db: D1Database, session: Session, url: URL) {
  const scope = session.isAdmin ? ceilingForPerson("owner") : await scopeForMember(db, session.user);
  return Response.json(await listAudit(db, scope, url.searchParams));
}

async function route(db: D1Database, request: Request) {
  const session = await findSession(db, request);
  if (!session) return new Response(null, { status: 401 });
  const url = new URL(request.url);
  const target = `${request.method} ${url.pathname}`;
  await prepareAuditRow(db, { actor: session.user, action: "request", target }, { via: session.id }).run();

  if (target === "POST /notes") return createNote(db, session, await request.json());
  if (target === "PUT /notes") return editNote(db, session, await request.json());
  if (target === "PUT /sharing") return shareNotes(db, session, await request.json());
  if (target === "GET /activity") return showActivity(db, session, url);
  return new Response(null, { status: 404 });
}

export default {
  async fetch(request: Request, env: { DB: D1Database }): Promise<Response> {
    try {
      return await route(env.DB, request);
    } catch (error) {
      if (!(error instanceof AuditError)) throw error;
      return Response.json({ error: error.message }, { status: ERROR_STATUS[error.code] });
    }
  },
};
