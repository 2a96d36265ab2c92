import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { adaptCommand, type CommandTarget, formatCommand, hasPlaceholder, PROGRAM_PREFIX } from "../commands.ts";
import { useSession } from "../session.ts";

const wrapOddItems = (items: string[], wrap: (item: string) => JSX.Element): ComponentChildren =>
  items.map((item, index) => (index % 2 === 0 ? item : wrap(item)));

export const useCommandTarget = (): CommandTarget => ({ url: location.origin, local: useSession().caller.local });

/** Wraps only between words where possible, so that `--since` is not split after its dashes. */
function Code({ text }: { text: string }): JSX.Element {
  return (
    <code>
      {wrapOddItems(text.split(/(\S+)/), (word) => (
        <span class="word">{word}</span>
      ))}
    </code>
  );
}

/**
 * Renders `text` with backticks marking code. A signpost-audit command is abbreviated inline and repeated in full below
 * with a Copy button. A command with a placeholder cannot be run as is, so it appears in full inline only.
 */
export function Prose({ label, text }: { label?: string; text: string }): JSX.Element {
  const target = useCommandTarget();
  const runnableCommands = new Set<string>();
  const content = wrapOddItems(text.split("`"), (code) => {
    if (!code.startsWith(PROGRAM_PREFIX)) return <Code text={code} />;
    const command = adaptCommand(target, code.slice(PROGRAM_PREFIX.length));
    if (hasPlaceholder(command)) return <Code text={formatCommand(target, command)} />;
    runnableCommands.add(command);
    return <Code text={command} />;
  });
  return (
    <>
      <p>
        {label && <strong>{label} </strong>}
        {content}
      </p>
      {[...runnableCommands].map((command) => (
        <Copyable key={command} text={formatCommand(target, command)} label={`the ${command} command`} />
      ))}
      {!target.local && (runnableCommands.has("repair") || runnableCommands.has("verify")) && (
        <p class="hint">
          It reads your token from <code>SIGNPOST_AUDIT_TOKEN</code>, and your pinned key from{" "}
          <code>SIGNPOST_AUDIT_KEY</code>.
        </p>
      )}
    </>
  );
}

export function NextStep({ text }: { text: string }): JSX.Element {
  return <Prose label="Next step:" text={text} />;
}

/** Shows `text` with a Copy button. If clipboard access is denied, a click on the text still selects it. */
export function Copyable({ text, label }: { text: string; label: string }): JSX.Element {
  const [buttonText, setButtonText] = useState("Copy");
  async function copyText(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setButtonText("Copied");
    } catch {
      setButtonText("Not copied");
    }
  }
  return (
    <div class="copyable">
      <Code text={text} />
      <button
        type="button"
        class="text-button"
        onClick={copyText}
        onBlur={() => setButtonText("Copy")}
        aria-live="polite"
      >
        {buttonText}
        <span class="visually-hidden"> {label}</span>
      </button>
    </div>
  );
}
