import type { JSX } from "preact";
import { useContext } from "preact/hooks";
import { VERDICTS } from "../../../sink/documents/runbook.ts";
import { addDays, formatDay } from "../../../sink/encoding/days.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { WitnessDay, WitnessStatus } from "../../client/client.ts";
import { Banner } from "../components/banner.tsx";
import { SingleClickButton } from "../components/button.tsx";
import { AsyncContent, EmptyState } from "../components/feedback.tsx";
import { WitnessHistory } from "../components/history.tsx";
import { LinkButton } from "../components/lists.tsx";
import { Page } from "../components/page.tsx";
import { NextStep } from "../components/text.tsx";
import { formatVerdict, getDayMark, type Mark } from "../components/verdict.tsx";
import { ExporterContext } from "../exporter.tsx";
import { formatLongDate, formatTime } from "../format.ts";
import { REFRESH_MS, useLoad } from "../load.ts";
import { buildLogHref, getDayWindow } from "../log/links.ts";
import { buildDayHref } from "../route.ts";
import { DayFindings } from "./findings.tsx";
import { type DayData, loadDay } from "./load.ts";
import { SealCard } from "./seal.tsx";
import { VerifyCard } from "./verify.tsx";

/** These need no action, or the day's finding already shows the same next step. */
const MARKS_WITHOUT_NEXT_STEP: Mark[] = ["intact", "acknowledged", "missing", "broken"];

export function DayPage({ day }: { day: string }): JSX.Element {
  const load = useLoad<DayData>((client, before) => loadDay(client, day, before?.verified), { refreshMs: REFRESH_MS });
  const navigation = (
    <nav class="actions" aria-label="Days">
      <LinkButton to={buildDayHref(addDays(day, -1))}>Day before</LinkButton>
      <LinkButton to={day < formatDay(Date.now()) ? buildDayHref(addDays(day, 1)) : null}>Day after</LinkButton>
      <LinkButton to={load.value || load.error ? buildLogHref(getDayWindow(day, load.value?.witness.firstDay)) : null}>
        View rows
      </LinkButton>
    </nav>
  );
  return (
    <Page title={formatLongDate(day)} aside={navigation}>
      <AsyncContent load={load} label="the day's seal">
        {(data) => {
          const { witness, reportedDay, previousDay, sealBytes, verified } = data;
          return reportedDay ? (
            <>
              <DayBanner day={reportedDay} witness={witness} isStale={!!load.error} />
              <DayFindings day={reportedDay} verified={verified?.comparison} />
              <VerifyCard day={day} data={data} reload={load.reload} />
              {sealBytes && (
                <SealCard
                  day={reportedDay}
                  previousDay={previousDay}
                  sealBytes={sealBytes}
                  hasTimestamps={witness.hasTimestamps}
                />
              )}
              <WitnessHistory witness={witness} day={day} />
            </>
          ) : (
            <div class="card">
              <EmptyState title="The chain of seals does not reach this day.">
                Choose a day from <a href="#/">the calendar</a>.
              </EmptyState>
            </div>
          );
        }}
      </AsyncContent>
    </Page>
  );
}

function DayBanner({
  day,
  witness,
  isStale,
}: {
  day: WitnessDay;
  witness: WitnessStatus;
  isStale: boolean;
}): JSX.Element {
  const exporter = useContext(ExporterContext);
  const mark = getDayMark(day);
  const { meaning, step } = VERDICTS[day.verdict];
  const exportDay = (): void => exporter.start({ ...getDayWindow(day.day, witness.firstDay), format: "canonical" });
  return (
    <Banner mark={mark} headline={formatVerdict(day)} isStale={isStale}>
      <p>
        {meaning} {day.checkedAt && `The witness last reported on it on ${formatTime(day.checkedAt)}.`}
      </p>
      {day.witnessedUntil && <p>Its rows are witnessed until {formatTime(day.witnessedUntil)}.</p>}
      {day.verdict === "pending" && !day.witnessedUntil && <p>No checkpoint covers any of its rows yet.</p>}
      {day.erased > 0 && <p>The witness has erased {formatQuantity(day.erased, "row")} of it on request.</p>}
      {day.backfilled && (
        <p>Backfilled: the day predates the witness, so a change made before it was sealed would not show.</p>
      )}
      {day.late && <p>Sealed late: until then, its rows could have been changed undetected.</p>}
      {!MARKS_WITHOUT_NEXT_STEP.includes(mark) && <NextStep text={step} />}
      {mark === "tampered" && (
        <SingleClickButton aria-disabled={exporter.isRunning} onClick={exportDay}>
          Export the day as evidence
        </SingleClickButton>
      )}
      {!day.failing && witness.verdict.outcome !== "ok" && (
        <p>
          <strong>
            Something else <a href="#/">needs attention</a>.
          </strong>
        </p>
      )}
    </Banner>
  );
}
