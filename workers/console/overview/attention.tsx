import type { JSX } from "preact";
import { NEXT_STEPS } from "../../../sink/documents/runbook.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { Finding, WitnessStatus } from "../../client/client.ts";
import { AcknowledgeForm } from "../components/acknowledge.tsx";
import { FindingList } from "../components/finding.tsx";
import { Card } from "../components/page.tsx";
import { NextStep } from "../components/text.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { formatTimesInText } from "../format.ts";

const CONFIGURE_ALERTS_STEP =
  "Run `signpost-audit deploy --alert-url-file FILE --heartbeat-url-file FILE`, so that you are alerted without opening this page.";

interface Warning {
  text: string;
  step: string;
}

function listWarnings({ verdict, started, acknowledging, notifies }: WitnessStatus): Warning[] {
  const warnings: (Warning | false)[] = [
    // Findings have their own list.
    ...verdict.reasons.map(({ code, text }) => code !== "findings" && { text, step: NEXT_STEPS[code] }),
    ...acknowledging.map(({ by }) => ({
      text: `An acknowledgement by ${by} is not signed yet.`,
      step: "Wait for the next hourly run, which signs it if its finding is still open.",
    })),
    started &&
      !["127.0.0.1", "localhost"].includes(location.hostname) &&
      !notifies.alert &&
      !notifies.heartbeat && { text: "The witness has no alert or heartbeat URL.", step: CONFIGURE_ALERTS_STEP },
  ];
  return warnings.filter((warning) => warning !== false);
}

/** Lists the open findings and warnings. Renders nothing if there are none. */
export function AttentionCard({ witness, open }: { witness: WitnessStatus; open: Finding[] }): JSX.Element | null {
  const warnings = listWarnings(witness);
  if (warnings.length + open.length === 0) return null;
  return (
    <Card title="Needs attention">
      <FindingList findings={open.filter(({ day }) => day !== null)} />
      {warnings.length > 0 && (
        <ul class="entries">
          {warnings.map(({ text, step }, index) => (
            <li key={index} class="warn">
              <h3>
                <Untrusted text={formatTimesInText(text)} as="quoting" />
              </h3>
              <NextStep text={step} />
            </li>
          ))}
        </ul>
      )}
      <FindingList findings={open.filter(({ day }) => day === null)} />
      {witness.findingsId && witness.findings.length > 1 && (
        <AcknowledgeForm
          // The key clears the form when the set of findings changes.
          key={witness.findingsId}
          id={witness.findingsId}
          summary={`Acknowledge the last run's ${formatQuantity(witness.findings.length, "finding")} at once`}
        />
      )}
    </Card>
  );
}
