import type { JSX, TargetedSubmitEvent } from "preact";
import {
  AMENDMENTS_PREFIX,
  FINGERPRINTS_PREFIX,
  parseReportKey,
  parseSealKey,
  parseTimestampKey,
  REPORTS_PREFIX,
  SEALS_PREFIX,
  START_MARKERS_PREFIX,
  TIMESTAMPS_PREFIX,
} from "../../../sink/documents/object-keys.ts";
import { formatCount } from "../../../sink/encoding/quantities.ts";
import { AuditError, type SinkObject } from "../../client/client.ts";
import { SingleClickButton } from "../components/button.tsx";
import { AsyncContent, EmptyState, ErrorMessage } from "../components/feedback.tsx";
import { Pager } from "../components/lists.tsx";
import { Page } from "../components/page.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { formatByteSize, formatShortDate, formatTime } from "../format.ts";
import { REFRESH_MS, useLoad } from "../load.ts";
import { buildHref, buildObjectHref, navigate, type Params, type Route } from "../route.ts";
import { useApiTask } from "../task.ts";
import { saveObject } from "./contents.ts";

const PAGE_SIZE = 50;
const PREFIX_FILTERS = {
  All: "",
  Seals: SEALS_PREFIX,
  "Run reports": REPORTS_PREFIX,
  Amendments: AMENDMENTS_PREFIX,
  Timestamps: TIMESTAMPS_PREFIX,
  Fingerprints: FINGERPRINTS_PREFIX,
};
/** The labels of objects whose keys give no day or run to show. */
const KIND_LABELS = {
  [FINGERPRINTS_PREFIX]: "Fingerprints",
  [AMENDMENTS_PREFIX]: "Amendment",
  [START_MARKERS_PREFIX]: "A key's first checkpoint",
};

export function describeKey(key: string): string {
  const [sealDay, timestampDay, runNumber] = [parseSealKey(key), parseTimestampKey(key), parseReportKey(key)];
  if (sealDay) return `Seal of ${formatShortDate(sealDay)}`;
  if (timestampDay) return `Timestamp of ${formatShortDate(timestampDay)}`;
  if (runNumber !== null)
    return `${key.startsWith(REPORTS_PREFIX) ? "Report" : "Spare report"} of run ${formatCount(runNumber)}`;
  return Object.entries(KIND_LABELS).find(([kindPrefix]) => key.startsWith(kindPrefix))?.[1] ?? "Foreign object";
}

export function SinkPage({ params: { prefix = "", cursor } }: Pick<Route, "params">): JSX.Element {
  // No object key starts with a date, so a date is searched for under every prefix.
  const filter = /^\d{4}(-\d{0,2}){0,2}$/.test(prefix) ? { search: prefix } : { prefix };
  const load = useLoad((client) => client.sinkPage({ ...filter, order: "newest", cursor, limit: PAGE_SIZE }), {
    key: JSON.stringify([prefix, cursor]),
    refreshMs: 10 * REFRESH_MS,
  });
  const next = load.value?.next ?? null;
  return (
    <Page
      title="Sink"
      aside={<p class="hint">What the witness has stored: hashes and counts, never a row's content.</p>}
    >
      <PrefixForm prefix={prefix} />
      <AsyncContent load={load} label="the list of objects">
        {({ objects }) => (
          <div class="card flush">
            {objects.length > 0 ? (
              <ObjectTable objects={objects} listParams={{ from: "list", prefix, cursor }} />
            ) : (
              <EmptyState title={prefix ? "No object's key matches that." : "The sink is empty."}>
                {prefix ? "Shorten the prefix, or choose All." : "The witness's first run will put seals here."}
              </EmptyState>
            )}
          </div>
        )}
      </AsyncContent>
      <Pager key={prefix} path="/sink" params={{ prefix, cursor }} next={next} />
    </Page>
  );
}

function PrefixForm({ prefix }: { prefix: string }): JSX.Element {
  const handleSubmit = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    navigate(buildHref("/sink", { prefix: String(new FormData(event.currentTarget).get("prefix")).trim() }));
  };
  return (
    <div class="heading">
      <nav class="segments" aria-label="Kinds of object">
        {Object.entries(PREFIX_FILTERS).map(([name, kindPrefix]) => (
          <a key={name} href={buildHref("/sink", { prefix: kindPrefix })} aria-current={kindPrefix === prefix}>
            {name}
          </a>
        ))}
      </nav>
      <form class="actions" onSubmit={handleSubmit}>
        <input
          key={prefix}
          name="prefix"
          defaultValue={prefix}
          aria-label="Key prefix or date"
          placeholder="Key prefix or date"
        />
        <button type="submit">List</button>
      </form>
    </div>
  );
}

function ObjectTable({ objects, listParams }: { objects: SinkObject[]; listParams: Params }): JSX.Element {
  return (
    <table class="objects" aria-label="Objects">
      <thead>
        <tr>
          <th>Key</th>
          <th class="desktop-only">Contents</th>
          <th class="desktop-only numeric">Size</th>
          <th class="desktop-only">Stored</th>
          <th>
            <span class="visually-hidden">Download</span>
          </th>
        </tr>
      </thead>
      <tbody>
        {objects.map((object) => (
          <ObjectRow key={object.key} object={object} listParams={listParams} />
        ))}
      </tbody>
    </table>
  );
}

function ObjectRow({
  object: { key, size, uploaded },
  listParams,
}: {
  object: SinkObject;
  listParams: Params;
}): JSX.Element {
  const { state, start } = useApiTask<void>();
  const downloadObject = (): void =>
    start(async (client) => {
      const bytes = await client.sinkObject(key);
      if (!bytes) throw new AuditError("not_found", "The object is no longer in the sink.");
      saveObject(key, bytes);
    });
  return (
    <>
      <tr>
        <td class="mono">
          <a href={buildObjectHref(key, listParams)}>
            <Untrusted text={key} as="path" />
          </a>
        </td>
        <td class="desktop-only">{describeKey(key)}</td>
        <td class="desktop-only numeric">{formatByteSize(size)}</td>
        <td class="desktop-only">{formatTime(uploaded)}</td>
        <td class="numeric">
          <SingleClickButton class="text-button" onClick={downloadObject} aria-label={`Download ${key}`}>
            {state.phase === "running" ? "Fetching…" : "Download"}
          </SingleClickButton>
        </td>
      </tr>
      {state.phase === "failed" && (
        <tr class="detail-row">
          <td colSpan={5}>
            <ErrorMessage title="Nothing was saved." error={state.error} />
          </td>
        </tr>
      )}
    </>
  );
}
