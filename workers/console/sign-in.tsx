import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { AuditError, type Me } from "../client/client.ts";
import { ProgressIndicator } from "./components/feedback.tsx";
import { Brand, useTitle } from "./components/page.tsx";
import { authenticate, storeToken } from "./session.ts";
import { useTask } from "./task.ts";

interface Props {
  /** A token from a sign-in link or from sessionStorage, which is tried on mount. */
  savedToken: string | null;
  signOutReason: Error | undefined;
  onSignIn(token: string, caller: Me): void;
}

/** False for transient errors, such as a 429 or 503, after which the stored token is kept. */
const isTokenRejected = (error: unknown): boolean =>
  error instanceof AuditError && (error.code === "unauthenticated" || error.code === "forbidden");

export function SignIn({ savedToken, signOutReason, onSignIn }: Props): JSX.Element {
  const { state, start } = useTask<void>();
  const input = useRef<HTMLInputElement>(null);
  const [hasSubmitted, setSubmitted] = useState(false);
  const signIn = (token: string): void =>
    start(async (signal) => {
      try {
        onSignIn(token, await authenticate(token, signal));
      } catch (error) {
        if (isTokenRejected(error)) storeToken(null);
        throw error;
      }
    });

  useTitle("Sign in");
  useLayoutEffect(() => {
    if (savedToken) signIn(savedToken);
  }, []);
  // The form is hidden while `savedToken` is checked, so that it does not flash on reload.
  const isResuming = savedToken !== null && !hasSubmitted && state.phase !== "failed";
  useLayoutEffect(() => input.current?.focus(), [isResuming]);

  const error = state.phase === "failed" ? state.error : state.phase === "idle" ? signOutReason : undefined;
  const handleSubmit = (event: Event): void => {
    event.preventDefault();
    setSubmitted(true);
    signIn(input.current?.value.trim() ?? "");
  };
  if (isResuming) {
    return (
      <main class="loading">
        <ProgressIndicator text="Signing in…" />
      </main>
    );
  }
  return (
    <main class="sign-in">
      <Brand />
      <form class="card" onSubmit={handleSubmit}>
        <h1>Sign in</h1>
        <label>
          Token
          {/* The input has no `name`, so a native form submission cannot send the token. */}
          <input ref={input} type="password" required autocomplete="off" aria-invalid={error !== undefined} />
        </label>
        {error && (
          <div class="callout bad" role="alert">
            {error.message}
            {savedToken && !hasSubmitted && !isTokenRejected(error) && (
              <button type="button" onClick={() => signIn(savedToken)}>
                Try again
              </button>
            )}
          </div>
        )}
        <button type="submit" class="primary">
          {state.phase === "running" ? "Signing in…" : "Sign in"}
        </button>
        <p class="hint">
          Use the token that you were given, or the one shown when the log was set up. It is kept for this tab only.
        </p>
      </form>
    </main>
  );
}
