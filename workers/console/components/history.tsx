import type { JSX } from "preact";
import { addDays } from "../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { History, WitnessStatus } from "../../client/client.ts";
import { formatShortDate, formatTime } from "../format.ts";
import { useLoad } from "../load.ts";
import { buildDayHref } from "../route.ts";
import { ErrorMessage } from "./feedback.tsx";
import { Attribution, FindingSummary, NamedRows } from "./finding.tsx";
import { ExpandableList } from "./lists.tsx";
import { Card } from "./page.tsx";
import { Untrusted } from "./untrusted.tsx";

/** Shows the resolved findings and erasures of `day`, or of the whole log if `day` is omitted. */
export function WitnessHistory({ witness, day }: { witness: WitnessStatus; day?: string }): JSX.Element {
  const window = day ? { since: day, until: addDays(day, 1) } : {};
  // The history changes only with a new report, so the run number is the key.
  const {
    value,
    error,
    reload: retry,
  } = useLoad((client) => client.witnessHistory(window), {
    key: `${witness.lastRun?.run}`,
  });
  const { mended: resolved = [], erasures = [], complete = true } = value ?? {};
  const pending = day ? [] : witness.erasing;
  return (
    <>
      {error && (
        <ErrorMessage title="Resolved findings and erasures could not be loaded." error={error} retry={retry} />
      )}
      {resolved.length > 0 && <ResolvedFindings resolved={resolved} day={day} />}
      {erasures.length + pending.length > 0 && <Erasures erasures={erasures} pending={pending} />}
      {!complete && (
        <p class="hint">Older resolved findings and erasures were not read. The verify command reads all.</p>
      )}
    </>
  );
}

function ResolvedFindings({ resolved, day }: { resolved: History["mended"]; day: string | undefined }): JSX.Element {
  return (
    <Card title="Resolved findings">
      <ExpandableList items={resolved} initialCount={5} class="entries">
        {(finding) => (
          <li key={`${finding.id} ${finding.mendedAt}`} class="good">
            <FindingSummary finding={finding} pageDay={day} />
            {day && <NamedRows finding={finding} />}
            <p>
              Found {formatTime(finding.foundAt)}. Resolved by {formatTime(finding.mendedAt)}.
            </p>
          </li>
        )}
      </ExpandableList>
    </Card>
  );
}

function Erasures({
  erasures,
  pending,
}: Pick<History, "erasures"> & { pending: WitnessStatus["erasing"] }): JSX.Element {
  return (
    <Card title="Erasures">
      {pending.map(({ id, by, reason }) => (
        <p key={id}>
          <strong>Waiting:</strong> a request by <Untrusted text={by} />, for each day once it is sealed:{" "}
          <Untrusted text={reason} />
        </p>
      ))}
      <ExpandableList items={erasures} initialCount={5} class="entries">
        {({ order, day, rows, erasedAt, by, reason }) => (
          <li key={`${order} ${day}`} class="plain">
            <h3>
              <a href={buildDayHref(day)}>
                {formatQuantity(rows, "row")} of {formatShortDate(day)} erased
              </a>
            </h3>
            <p>
              For <Attribution by={by} at={erasedAt} reason={reason} />
            </p>
          </li>
        )}
      </ExpandableList>
    </Card>
  );
}
