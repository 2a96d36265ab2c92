import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatAcknowledgeCommand } from "../commands.ts";
import { Copyable, useCommandTarget } from "./text.tsx";

/** The name and reason are signed permanently, so the command is shown only when both are filled in. */
export function AcknowledgeForm({ id, summary }: { id: string; summary: string }): JSX.Element {
  const target = useCommandTarget();
  const [by, setBy] = useState("");
  const [reason, setReason] = useState("");
  return (
    <details>
      <summary>{summary}</summary>
      <p class="hint">
        Acknowledge a change that is explained and must stay. The finding stays listed and stops alerting, and any old
        values are discarded. The name and the reason are signed into the sink permanently.
      </p>
      <div class="acknowledge-fields">
        <label>
          Your name
          <input value={by} onInput={(event) => setBy(event.currentTarget.value)} />
        </label>
        <label>
          Reason
          <input value={reason} onInput={(event) => setReason(event.currentTarget.value)} />
        </label>
      </div>
      {by.trim() && reason.trim() ? (
        <Copyable
          text={formatAcknowledgeCommand(target, id, by.trim(), reason.trim())}
          label="the command that acknowledges"
        />
      ) : (
        <p class="hint">Fill in both to get the command.</p>
      )}
    </details>
  );
}
