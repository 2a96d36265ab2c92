import type { JSX } from "preact";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { AuditClient, WitnessDay, WitnessStatus } from "../../client/client.ts";
import { Banner } from "../components/banner.tsx";
import { AsyncContent, EmptyState } from "../components/feedback.tsx";
import { FindingList } from "../components/finding.tsx";
import { WitnessHistory } from "../components/history.tsx";
import { LinkButton } from "../components/lists.tsx";
import { Card, Fact, Page } from "../components/page.tsx";
import { Copyable } from "../components/text.tsx";
import { formatMonth, formatShortDate, formatTime } from "../format.ts";
import { getStatusVersion, REFRESH_MS, useLoad } from "../load.ts";
import { buildDayHref, buildHref, buildObjectHref, type Route } from "../route.ts";
import { AttentionCard } from "./attention.tsx";
import { Calendar } from "./calendar.tsx";
import { RowsPerDayChart } from "./chart.tsx";
import { addMonths, isMonth } from "./months.ts";
import { collectFindings, summarizeStatus } from "./status.ts";

type OverviewData = Pick<Props, "witness" | "days"> & { statusVersion: string };

async function loadOverview(client: AuditClient, previous: OverviewData | undefined): Promise<OverviewData> {
  const witness = await client.witness();
  const statusVersion = getStatusVersion(witness);
  return {
    witness,
    statusVersion,
    days: previous?.statusVersion === statusVersion ? previous.days : await Array.fromAsync(client.witnessDays()),
  };
}

export function OverviewPage({ params }: Pick<Route, "params">): JSX.Element {
  const load = useLoad(loadOverview, { refreshMs: REFRESH_MS });
  return (
    <Page title="Overview" isTitleHidden>
      <AsyncContent load={load} label="the seals and the last run's report">
        {({ witness, days }) => <Overview witness={witness} days={days} to={params.to} isStale={!!load.error} />}
      </AsyncContent>
    </Page>
  );
}

interface Props {
  witness: WitnessStatus;
  days: WitnessDay[];
  /** The calendar's last month. */
  to: string | undefined;
}

function Overview({ witness, days, to, isStale }: Props & { isStale: boolean }): JSX.Element {
  const { open, acknowledged } = collectFindings(witness, days);
  return (
    <>
      <Banner {...summarizeStatus(witness, days)} isStale={isStale}>
        <WitnessFacts witness={witness} days={days} />
      </Banner>
      <AttentionCard witness={witness} open={open} />
      <YearView witness={witness} days={days} to={to} />
      {acknowledged.length > 0 && (
        <Card title="Acknowledged findings">
          <FindingList findings={acknowledged} />
        </Card>
      )}
      <WitnessHistory witness={witness} />
      <Card title="Public key" aside={<p class="hint">It should be the key that you pinned at setup.</p>}>
        <Copyable text={witness.keys.current} label="the public key" />
      </Card>
    </>
  );
}

function WitnessFacts({ witness, days }: Omit<Props, "to">): JSX.Element {
  const { lastRun, head, retention } = witness;
  const { announced } = retention;
  const lastTimestampedDay = days.findLast((day) => day.timestamp)?.timestamp?.day;
  const [oldestCheck] = days.flatMap((day) => (day.verdict === "expired" ? [] : (day.checkedAt ?? []))).sort();
  return (
    <dl class="figures">
      <Fact name="Witnessed until">{witness.witnessedUntil ? formatTime(witness.witnessedUntil) : "Nothing yet"}</Fact>
      <Fact name="Last run">
        {lastRun ? <a href={buildObjectHref(lastRun.key)}>{formatTime(lastRun.ranAt)}</a> : "Never"}
      </Fact>
      <Fact name="Next daily run">{witness.started ? formatTime(witness.nextRunAt) : "Once started"}</Fact>
      <Fact name="Newest seal">{head ? <a href={buildDayHref(head.day)}>{formatShortDate(head.day)}</a> : "None"}</Fact>
      <Fact name="Timestamps">
        {lastTimestampedDay ? (
          <a href={buildDayHref(lastTimestampedDay)}>Up to {formatShortDate(lastTimestampedDay)}</a>
        ) : witness.hasTimestamps ? (
          "None yet"
        ) : (
          "Off"
        )}
      </Fact>
      {oldestCheck && <Fact name="Oldest check">{formatTime(oldestCheck)}</Fact>}
      <Fact name="Rows are kept">
        {retention.days === null ? "For ever" : formatQuantity(retention.days, "day")}
        {announced && `; ${formatQuantity(announced.days, "day")} from ${formatTime(announced.from)}`}
      </Fact>
    </dl>
  );
}

function YearView({ witness, days, to }: Props): JSX.Element {
  const thisMonth = (days.at(-1)?.day ?? witness.nextRunAt).slice(0, 7);
  const lastMonth = to && isMonth(to) ? to : thisMonth;
  const firstMonth = addMonths(lastMonth, -11);
  const visibleDays = days.filter(({ day }) => day >= firstMonth && day.slice(0, 7) <= lastMonth);
  const buildShiftedHref = (months: number): string => buildHref("/", { to: addMonths(lastMonth, months) });
  const hasEarlier = days.some(({ day }) => day < firstMonth);
  const hasLater = lastMonth < thisMonth;
  const navigation = (hasEarlier || hasLater) && (
    <nav class="actions" aria-label="Years">
      <LinkButton to={hasEarlier ? buildShiftedHref(-12) : null}>Earlier</LinkButton>
      <LinkButton to={hasLater ? buildShiftedHref(12) : null}>Later</LinkButton>
    </nav>
  );
  return (
    <>
      <Card title={`${formatMonth(firstMonth)} to ${formatMonth(lastMonth)}`} aside={navigation}>
        {visibleDays.length > 0 ? (
          <Calendar key={firstMonth} firstMonth={firstMonth} days={visibleDays} allDays={days} />
        ) : (
          <EmptyState title="No day was sealed in these months.">
            Once the witness is started, each day appears here the morning after it ends.
          </EmptyState>
        )}
      </Card>
      {visibleDays.some((day) => day.integrity) && <RowsPerDayChart key={firstMonth} days={visibleDays} />}
    </>
  );
}
