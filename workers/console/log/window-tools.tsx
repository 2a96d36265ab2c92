import type { JSX } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { AuditClient, Digest } from "../../client/client.ts";
import type { ExportFormat } from "../../contract/reads.ts";
import { SingleClickButton } from "../components/button.tsx";
import { ErrorMessage, ProgressIndicator } from "../components/feedback.tsx";
import { Copyable, Prose } from "../components/text.tsx";
import { EXPORT_FORMATS, ExporterContext } from "../exporter.tsx";
import { useLoad } from "../load.ts";
import type { ApplyFilters } from "./filters.tsx";
import { buildLogHref } from "./links.ts";
import { getWindow, isFiltered, type LogView, type LogWindow, toRowQuery } from "./view.ts";

interface Props {
  view: LogView;
  apply: ApplyFilters;
  refreshMs: number;
}

export function WindowTools({ view, apply, refreshMs }: Props): JSX.Element {
  const exporter = useContext(ExporterContext);
  const [format, setFormat] = useState<ExportFormat>("csv");
  const [digestedHref, setDigestedHref] = useState<string | null>(null);
  const windowHref = buildLogHref(getWindow(view));
  function startExport(): void {
    const appliedView = apply();
    if (appliedView) exporter.start({ ...toRowQuery(appliedView), format });
  }
  function startDigest(): void {
    const appliedView = apply();
    if (appliedView) setDigestedHref(buildLogHref(getWindow(appliedView)));
  }
  return (
    <section class="tools" aria-label="Digest and export">
      <div class="actions">
        {isFiltered(view) && <p class="hint">An export holds the matching rows. A digest covers the whole window.</p>}
        <button type="button" onClick={startDigest}>
          Digest of this window
        </button>
        <span class="input-group">
          <select
            aria-label="Export format"
            value={format}
            onChange={(event) => setFormat(event.currentTarget.value as ExportFormat)}
          >
            {Object.entries(EXPORT_FORMATS).map(([name, { label }]) => (
              <option key={name} value={name}>
                {label}
              </option>
            ))}
          </select>
          <SingleClickButton aria-disabled={exporter.isRunning} onClick={startExport}>
            Export
          </SingleClickButton>
        </span>
      </div>
      {digestedHref === windowHref && (
        <WindowDigest
          key={windowHref}
          window={getWindow(view)}
          refreshMs={refreshMs}
          cancel={() => setDigestedHref(null)}
        />
      )}
    </section>
  );
}

/** Extends `previous` until there are `count` digests or they cover `window`. */
async function fetchDigests(
  client: AuditClient,
  window: LogWindow,
  count: number,
  previous: Digest[] = [],
): Promise<Digest[]> {
  const digests = [...previous];
  while (digests.length < count && !digests.at(-1)?.complete) {
    const page = await client.page({
      ...window,
      limit: 1,
      digest: true,
      digestAfter: digests.at(-1)?.next ?? undefined,
    });
    digests.push(page.digest as Digest);
  }
  return digests;
}

/** Refreshes at the same interval as the rows. */
function WindowDigest({
  window,
  refreshMs,
  cancel,
}: {
  window: LogWindow;
  refreshMs: number;
  cancel(): void;
}): JSX.Element {
  // Only the load that `loadMore` starts reuses digests. A refresh computes them all again.
  const request = useRef({ count: 1, reusable: [] as Digest[] }).current;
  const {
    value,
    error,
    isLoading: isReading,
    reload: retry,
  } = useLoad((client) => fetchDigests(client, window, request.count, request.reusable.splice(0)), { refreshMs });
  function loadMore(): void {
    Object.assign(request, { count: (value?.length ?? 0) + 1, reusable: [...(value ?? [])] });
    retry();
  }
  if (error)
    return (
      <ErrorMessage title="The digest could not be computed." error={error} retry={retry} isRetrying={isReading} />
    );
  return (
    <>
      {value && <DigestList digests={value} loadMore={loadMore} />}
      {isReading && request.count > (value?.length ?? 0) && (
        <ProgressIndicator text="Hashing the window's rows…" cancel={cancel} />
      )}
    </>
  );
}

function DigestList({ digests, loadMore }: { digests: Digest[]; loadMore(): void }): JSX.Element {
  const isComplete = digests.at(-1)?.complete === true;
  const isSingleDigest = isComplete && digests.length === 1;
  let rowsBefore = 0;
  return (
    <div class="card" role="status">
      {digests.map(({ value, rows }) => {
        const range = `rows ${formatCount(rowsBefore + 1)} to ${formatCount(rowsBefore + rows)}`;
        rowsBefore += rows;
        return (
          <div key={value} class="digest">
            <strong>SHA-256 of {isSingleDigest ? `the window's ${formatQuantity(rows, "row")}` : range}</strong>
            <Copyable text={value} label="the digest" />
          </div>
        );
      })}
      {isSingleDigest && <Prose text="`sha256sum` of the window's canonical export gives the same value." />}
      {!isSingleDigest && (
        <p>{isComplete ? "Together, these cover the window." : "This is not the whole window yet."}</p>
      )}
      {!isComplete && (
        <button type="button" onClick={loadMore}>
          Digest the next rows
        </button>
      )}
    </div>
  );
}
