import type { JSX } from "preact";
import { useErrorBoundary, useState } from "preact/hooks";
import { SEALS_PREFIX } from "../../sink/documents/object-keys.ts";
import { isDay } from "../../sink/encoding/days.ts";
import type { Me } from "../client/client.ts";
import { EmptyState, ErrorMessage } from "./components/feedback.tsx";
import { Brand, Page, Redirect } from "./components/page.tsx";
import { DayPage } from "./day/page.tsx";
import { ExporterContext, ExportStatus, useExporter } from "./exporter.tsx";
import { buildRecentLogHref } from "./log/links.ts";
import { LogPage } from "./log/page.tsx";
import { OverviewPage } from "./overview/page.tsx";
import { buildHref, type Route, replaceLocation, useRoute } from "./route.ts";
import { isOwnerOrAuditor, type Session, SessionContext, storeToken } from "./session.ts";
import { SignIn } from "./sign-in.tsx";
import { ObjectPage } from "./sink/object.tsx";
import { SinkPage } from "./sink/page.tsx";

export function App({ initialToken }: { initialToken: string | null }): JSX.Element {
  const [session, setSession] = useState<Session | null>(null);
  const [savedToken, setSavedToken] = useState(initialToken);
  const [signOutReason, setSignOutReason] = useState<Error | undefined>(undefined);

  function startSession(token: string, caller: Me): void {
    const end = (reason?: Error): void => {
      storeToken(null);
      setSavedToken(null);
      setSignOutReason(reason);
      setSession(null);
    };
    storeToken(token);
    setSession({ token, caller, previousCursors: new Map(), end });
  }

  if (!session) return <SignIn savedToken={savedToken} signOutReason={signOutReason} onSignIn={startSession} />;
  return (
    <SessionContext.Provider value={session}>
      <Layout session={session} />
    </SessionContext.Provider>
  );
}

function Layout({ session }: { session: Session }): JSX.Element {
  const route = useRoute();
  const { subject, role } = session.caller;
  const canAudit = isOwnerOrAuditor(session.caller);
  const exporter = useExporter();
  const section = route.path.split("/")[1];
  const tabs = [
    { name: "Overview", href: "#/", isShown: canAudit, isCurrent: section === "" || section === "day" },
    { name: "Log", href: buildRecentLogHref(), isShown: true, isCurrent: section === "log" },
    {
      name: "Sink",
      href: buildHref("/sink", { prefix: SEALS_PREFIX }),
      isShown: canAudit,
      isCurrent: section === "sink",
    },
  ].filter((tab) => tab.isShown);
  const signOut = (): void => {
    if (exporter.isRunning && !confirm("An export is running. Stop it and sign out?")) return;
    session.end();
    replaceLocation("#/");
  };
  return (
    <ExporterContext.Provider value={exporter}>
      <header class="app-header">
        <Brand />
        <nav aria-label="Main">
          {tabs.map(({ name, href, isCurrent }) => (
            <a key={name} href={href} aria-current={isCurrent ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
        <p class="caller">
          <bdi>{subject}</bdi>
          {subject !== role && <span class="tag">{role}</span>}
        </p>
        <button type="button" class="text-button" onClick={signOut}>
          Sign out
        </button>
      </header>
      <main>
        <Router key={route.path} route={route} canAudit={canAudit} />
        <ExportStatus exporter={exporter} />
      </main>
    </ExporterContext.Provider>
  );
}

/** For a member, a page that requires an owner or auditor is indistinguishable from one that does not exist. */
function Router({ route: { path, params, query }, canAudit }: { route: Route; canAudit: boolean }): JSX.Element {
  const [error, retry] = useErrorBoundary();
  if (error) return <ErrorMessage error={error} retry={retry} />;
  if (path === "/log") return <LogPage query={query} />;
  if (path === "/") return canAudit ? <OverviewPage params={params} /> : <Redirect to={buildRecentLogHref()} />;
  if (canAudit) {
    const day = path.replace(/^\/day\//, "");
    if (isDay(day)) return <DayPage day={day} />;
    if (path === "/sink") return <SinkPage params={params} />;
    if (path === "/sink/object" && params.key)
      return <ObjectPage key={params.key} objectKey={params.key} params={params} />;
  }
  return (
    <Page title="No such page">
      <div class="card">
        <EmptyState title="There is no page at this URL.">
          Check the link, or <a href="#/">go to the home page</a>.
        </EmptyState>
      </div>
    </Page>
  );
}
