// A service on Hono and Drizzle in which each tenant has its own audit page and export. docs/library.md quotes it.

import { and, eq, sql } from "drizzle-orm";
import { drizzle } from "drizzle-orm/d1";
import { type Context, Hono } from "hono";
import { html } from "hono/html";
import { HTTPException } from "hono/http-exception";
import {
  AuditError,
  ceilingForPerson,
  ERROR_STATUS,
  exportResponse,
  listAudit,
  listAuditRows,
  narrowScope,
  type ReadScope,
  requestDetail,
} from "signpost-audit";
import { auditRow } from "signpost-audit/drizzle";
import { documents, memberships, sessions } from "./schema.ts";

interface Env {
  Bindings: { DB: D1Database };
  Variables: { user: string; sessionId: string; tenant: string; scope: ReadScope };
}

const app = new Hono<Env>();

// The service's own sign-in decides who belongs to a tenant. The log then needs no folder rules.
app.use("/:tenant/*", async (c, next) => {
  const secret = c.req.header("authorization")?.replace("Bearer ", "") ?? "";
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(secret));
  const [member] = await drizzle(c.env.DB)
    .select({ sessionId: sessions.id, user: sessions.user, tenant: memberships.tenant })
    .from(sessions)
    .innerJoin(memberships, eq(memberships.user, sessions.user))
    .where(and(eq(sessions.secretHash, sql`lower(hex(${hash}))`), eq(memberships.tenant, c.req.param("tenant"))));
  if (!member) throw new HTTPException(403);
  c.set("user", member.user);
  c.set("sessionId", member.sessionId);
  c.set("tenant", member.tenant);
  c.set("scope", narrowScope(ceilingForPerson("auditor"), `tenants/${member.tenant}`));
  await next();
});

const eventOf = (c: Context<Env>, action: string, target: string) => ({
  actor: c.var.user,
  action,
  folder: `tenants/${c.var.tenant}`,
  target,
  detail: requestDetail(c.req.raw),
});

const parametersOf = (c: Context<Env>) => new URL(c.req.url).searchParams;

app.post("/:tenant/documents", async (c) => {
  const db = drizzle(c.env.DB);
  const { id, title } = await c.req.json<{ id: string; title: string }>();
  const [, [created]] = await db.batch([
    auditRow(db, eventOf(c, "document.create", id), { via: c.var.sessionId }),
    db.insert(documents).values({ id, title, tenant: c.var.tenant }).returning(),
  ]);
  return c.json(created, 201);
});

app.post("/:tenant/documents/:id/publish", async (c) => {
  const db = drizzle(c.env.DB);
  const id = c.req.param("id");
  const isDraft = and(eq(documents.id, id), eq(documents.tenant, c.var.tenant), eq(documents.isPublished, false));
  const [[published]] = await db.batch([
    db.update(documents).set({ isPublished: true }).where(isDraft).returning(),
    auditRow(db, eventOf(c, "document.publish", id), { via: c.var.sessionId, onlyIfChanged: true }),
  ]);
  return published ? c.json(published) : c.body(null, 409);
});

app.get("/:tenant/documents/:id/history", async (c) =>
  c.json(await listAuditRows(c.env.DB, c.var.scope, { target: c.req.param("id"), cursor: c.req.query("cursor") })),
);

app.get("/:tenant/audit/export", (c) => exportResponse(c.env.DB, c.var.scope, parametersOf(c)));

app.get("/:tenant/audit", async (c) => {
  const { rows, next, integrity } = await listAudit(c.env.DB, c.var.scope, parametersOf(c));
  const older = parametersOf(c);
  older.set("cursor", next ?? "");
  return c.html(html`<!doctype html>
    <title>Audit log of ${c.var.tenant}</title>
    <p>${integrity.entries} events by ${integrity.actors} people. <a href="audit/export?format=csv">Export all</a></p>
    <table>
      ${rows.map((row) => html`<tr><td>${row.at}<td>${row.actor}<td>${row.action}<td>${row.target}</tr>`)}
    </table>
    ${next && html`<a href="?${older.toString()}">Older</a>`}`);
});

app.onError((error, c) => {
  if (error instanceof HTTPException) return error.getResponse();
  if (error instanceof AuditError) return c.json({ error: error.message }, ERROR_STATUS[error.code]);
  console.error(error);
  return c.body(null, 500);
});

export default app;
