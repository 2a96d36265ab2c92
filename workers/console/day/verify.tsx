import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { NEXT_STEPS } from "../../../sink/documents/runbook.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { LogVerdict } from "../../client/client.ts";
import { formatVerifyCommand } from "../commands.ts";
import { ErrorMessage, ProgressIndicator } from "../components/feedback.tsx";
import { FindingList } from "../components/finding.tsx";
import { Card } from "../components/page.tsx";
import { Copyable, NextStep, Prose, useCommandTarget } from "../components/text.tsx";
import { formatVerdict, type Tone } from "../components/verdict.tsx";
import { formatTimesInText } from "../format.ts";
import { useApiTask } from "../task.ts";
import { type Comparison, type DayData, verifyDay } from "./load.ts";

const OUTCOMES: Record<LogVerdict["outcome"], { tone: Tone; summary: string }> = {
  ok: { tone: "good", summary: "The check passed." },
  failed: { tone: "bad", summary: "The check failed." },
  "could-not-check": { tone: "warn", summary: "The check was inconclusive." },
};

interface Props {
  day: string;
  data: DayData;
  reload(data: DayData): void;
}

export function VerifyCard({ day, data, reload }: Props): JSX.Element {
  const target = useCommandTarget();
  const { state, start, cancel } = useApiTask<void>();
  const startVerification = (): void =>
    start(async (client) => {
      // An interrupted check may still have written a report, so the day is reloaded on failure too.
      let verified: DayData["verified"];
      try {
        verified = await verifyDay(client, day);
      } finally {
        reload({ ...data, verified });
      }
    });
  const button = (
    <button type="button" class="primary" onClick={startVerification}>
      Verify now
    </button>
  );
  const tokenInstruction = target.local ? "" : "put your token in `SIGNPOST_AUDIT_TOKEN` and ";
  return (
    <Card title="Check again" aside={button}>
      {state.phase === "running" && <Progress rows={data.reportedDay?.integrity?.entries} cancel={cancel} />}
      {state.phase === "failed" && <ErrorMessage title="The day was not checked." error={state.error} />}
      {state.phase === "done" && data.verified && <VerifyResult {...data.verified.comparison} />}
      <Prose
        text={`“Verify now” has the witness compare the day's rows, and report and alert if its findings change. To check without trusting the server, ${tokenInstruction}run:`}
      />
      <Copyable
        text={formatVerifyCommand(target, data.witness.keys.current, day)}
        label="the command that verifies this day"
      />
      <p class="hint">This key came from the server. If it is not the one that you pinned, use yours.</p>
    </Card>
  );
}

function Progress({ rows, cancel }: { rows: number | undefined; cancel(): void }): JSX.Element {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setSeconds((previous) => previous + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  const label = rows === undefined ? "Checking the day" : `Comparing ${formatQuantity(rows, "row")} with the seal`;
  return <ProgressIndicator text={`${label}…${seconds > 0 ? ` ${seconds} s` : ""}`} cancel={cancel} />;
}

function VerifyResult({ day, verdict: { outcome, reasons, unchecked }, otherFindings }: Comparison): JSX.Element {
  const { tone, summary } = OUTCOMES[outcome];
  const findingSummary =
    day.findings.length > 0
      ? `${formatQuantity(day.findings.length, "finding")}, listed above`
      : "no findings on this day";
  return (
    <>
      <div class={`callout ${tone}`} role="status">
        <strong>{summary}</strong>
        {(day.rows > 0 || day.verdict !== "pending") && (
          <p>
            {formatVerdict(day)}: {formatQuantity(day.rows, "row")} compared, {findingSummary}.
          </p>
        )}
        {[...reasons.map(({ text }) => text), ...unchecked].map((text) => (
          <p key={text}>{formatTimesInText(text)}</p>
        ))}
        {reasons.map(({ code }) => code !== "findings" && <NextStep key={code} text={NEXT_STEPS[code]} />)}
      </div>
      <FindingList findings={otherFindings} />
    </>
  );
}
