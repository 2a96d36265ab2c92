import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { type AuditClient, AuditError } from "../client/client.ts";
import { createClient, useSession } from "./session.ts";

export type TaskState<T> =
  { phase: "idle" } | { phase: "running" } | { phase: "done"; value: T } | { phase: "failed"; error: Error };

export interface Task<T, Work> {
  state: TaskState<T>;
  start(work: Work): void;
  cancel(): void;
}

/** Runs async work that is aborted on unmount. `start` aborts the previous run, so a stale result is never shown. */
export function useTask<T>(): Task<T, (signal: AbortSignal) => Promise<T>> {
  const [state, setState] = useState<TaskState<T>>({ phase: "idle" });
  const controller = useRef<AbortController | null>(null);
  useLayoutEffect(() => () => controller.current?.abort(), []);
  return {
    state,
    start(work) {
      controller.current?.abort();
      controller.current = new AbortController();
      const { signal } = controller.current;
      setState({ phase: "running" });
      work(signal).then(
        (value) => signal.aborted || setState({ phase: "done", value }),
        (error: Error) => signal.aborted || setState({ phase: "failed", error }),
      );
    },
    cancel() {
      controller.current?.abort();
      setState({ phase: "idle" });
    },
  };
}

export type ApiWork<T> = (client: AuditClient) => Promise<T>;

/** Like `useTask`, but `work` receives an API client. An `unauthenticated` error ends the session. */
export function useApiTask<T>(): Task<T, ApiWork<T>> {
  const session = useSession();
  const task = useTask<T>();
  const start = (work: ApiWork<T>): void =>
    task.start((signal) =>
      work(createClient(session.token, signal)).catch((error: unknown) => {
        if (error instanceof AuditError && error.code === "unauthenticated") session.end(error);
        throw error;
      }),
    );
  return { ...task, start };
}
