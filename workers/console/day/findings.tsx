import type { JSX } from "preact";
import type { WitnessDay } from "../../client/client.ts";
import { ErrorMessage, ProgressIndicator } from "../components/feedback.tsx";
import { FindingList } from "../components/finding.tsx";
import { Card } from "../components/page.tsx";
import { useLoad } from "../load.ts";
import { type Comparison, compareDay } from "./load.ts";

interface Props {
  day: WitnessDay;
  verified: Comparison | undefined;
}

/** A report has row ids but no values, so the values are fetched if an open finding names rows. */
export function DayFindings({ day, verified }: Props): JSX.Element | null {
  const findingsWithRows = verified
    ? []
    : day.findings.filter(({ acknowledged, rows }) => !acknowledged && rows.length > 0);
  const comparison = useLoad(async (client) => (findingsWithRows.length > 0 ? compareDay(client, day.day) : null), {
    key: findingsWithRows.map(({ id }) => id).join(),
  });
  const comparedDay = (verified ?? comparison.value)?.day;
  const { findings } = comparedDay?.failing ? comparedDay : day;
  if (findings.length === 0) return null;
  return (
    <Card title="Findings">
      {findingsWithRows.length > 0 && comparison.isLoading && <ProgressIndicator text="Fetching the rows' values…" />}
      {comparison.error && (
        <ErrorMessage
          title="The rows' values could not be loaded."
          error={comparison.error}
          retry={comparison.reload}
        />
      )}
      {day.failing && comparedDay?.failing === false && (
        <p class="callout warn">
          The rows match again. Use “Verify now” to have the witness close the resolved findings.
        </p>
      )}
      <FindingList findings={findings} pageDay={day.day} />
    </Card>
  );
}
