import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { AuditClient, AuditError, type Me } from "../client/client.ts";

export interface Session {
  token: string;
  caller: Me;
  /** Maps each pagination cursor to that of the previous page, because the API returns only `next`. */
  previousCursors: Map<string, string>;
  /** `reason` is shown on the sign-in form. */
  end(reason?: Error): void;
}

export const isOwnerOrAuditor = ({ role }: Me): boolean => role === "owner" || role === "auditor";

export const SessionContext = createContext<Session | null>(null);

export const useSession = (): Session => useContext(SessionContext) as Session;

const STORAGE_KEY = "signpost-audit-token";

// Access to sessionStorage throws if the browser blocks storage. The session then lasts until the page is reloaded.
export const readStoredToken = (): string | null => tryOrNull(() => sessionStorage.getItem(STORAGE_KEY));

export function storeToken(token: string | null): void {
  tryOrNull(() =>
    token === null ? sessionStorage.removeItem(STORAGE_KEY) : sessionStorage.setItem(STORAGE_KEY, token),
  );
}

/** Stores and returns the token of a `#token=…` URL, and removes it from the tab's history. Null for other URLs. */
export function takeLinkToken(): string | null {
  if (!location.hash.startsWith("#token=")) return null;
  // URLSearchParams would decode a `+` in the token as a space.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "";
  history.replaceState(null, "", `${location.pathname}#/`);
  storeToken(token || null);
  return token;
}

/** Retries only once, so that the user sees an error promptly and can retry manually. */
export const createClient = (token: string, signal: AbortSignal): AuditClient =>
  new AuditClient({ url: location.origin, token, signal, retries: 1 });

export async function authenticate(token: string, signal: AbortSignal): Promise<Me> {
  const caller = await createClient(token, signal).me();
  if (caller.role !== "writer") return caller;
  throw new AuditError("forbidden", "This is a writer's token, which cannot read. Ask an owner for one that can.");
}
