export interface Session {
  id: string;
  user: string;
  isAdmin: number;
}

/** The service's own sign-in, of which the log knows nothing. */
export async function findSession(db: D1Database, request: Request): Promise<Session | null> {
  const secret = request.headers.get("authorization")?.replace("Bearer ", "") ?? "";
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(secret));
  return db
    .prepare("SELECT id, user, is_admin AS isAdmin FROM sessions WHERE secret_hash = lower(hex(?))")
    .bind(hash)
    .first<Session>();
}
