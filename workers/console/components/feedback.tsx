import type { ComponentChildren, JSX } from "preact";
import { AuditError, type ErrorCode } from "../../client/client.ts";
import { capitalize } from "../format.ts";
import type { LoadState } from "../load.ts";
import { SingleClickButton } from "./button.tsx";
import { Prose } from "./text.tsx";

const ERROR_ADVICE: Partial<Record<ErrorCode, string>> = {
  invalid_parameter: "Correct it above, and apply again.",
  invalid_cursor: "Go back to the first page.",
  not_configured: "Whoever runs this log can find the fix with `signpost-audit doctor`.",
  rate_limited: "Wait a few seconds, and try again.",
  unavailable: "This is not a verdict on the log. If the error persists, check your connection.",
};
const DEFAULT_ADVICE = "Try again. If it keeps failing, whoever runs this log can find the cause in the Worker's logs.";

interface ErrorMessageProps {
  title?: string;
  error: Error;
  retry?: () => void;
  isRetrying?: boolean;
}

export function ErrorMessage({
  title = "This could not be loaded.",
  error,
  retry,
  isRetrying,
}: ErrorMessageProps): JSX.Element {
  const advice = (error instanceof AuditError && ERROR_ADVICE[error.code]) || DEFAULT_ADVICE;
  const isInvalidInput = error instanceof AuditError && error.code.startsWith("invalid_");
  return (
    <div class="callout bad" role="alert">
      <strong>{title}</strong>
      <p>{isInvalidInput ? capitalize(error.message) : error.message}</p>
      <Prose text={advice} />
      {retry && !isInvalidInput && (
        <button type="button" onClick={() => retry()}>
          {isRetrying ? "Trying…" : "Try again"}
        </button>
      )}
    </div>
  );
}

export function EmptyState({ title, children }: { title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

export function ProgressIndicator({ text, cancel }: { text: string; cancel?: () => void }): JSX.Element {
  return (
    <div class="progress">
      <progress aria-label="Working" />
      <span role="status">{text}</span>
      {cancel && (
        <SingleClickButton class="text-button" onClick={cancel}>
          Cancel
        </SingleClickButton>
      )}
    </div>
  );
}

interface AsyncContentProps<T> {
  load: LoadState<T>;
  /** Completes the text "Loading …". */
  label: string;
  children(value: T): ComponentChildren;
}

export function AsyncContent<T>({
  load: { value, error, isLoading: isReading, reload: retry },
  label,
  children,
}: AsyncContentProps<T>): JSX.Element {
  const title = value === undefined ? "This could not be loaded." : "What is shown below may be out of date.";
  return (
    <>
      {error && <ErrorMessage title={title} error={error} retry={retry} isRetrying={isReading} />}
      {value !== undefined && children(value)}
      {value === undefined && !error && (
        <div class="card loading">
          <ProgressIndicator text={`Loading ${label}…`} />
        </div>
      )}
    </>
  );
}
