import type { JSX } from "preact";
import { formatCount } from "../../../sink/encoding/quantities.ts";
import type { Integrity } from "../../client/client.ts";
import { Fact } from "../components/page.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { formatTime } from "../format.ts";
import { buildLogHref } from "./links.ts";
import { getWindow, isFiltered, type LogView } from "./view.ts";

/** Shows the counts of the whole window of `view`, ignoring its filters. */
export function IntegrityBlock({ integrity, view }: { integrity: Integrity | null; view: LogView }): JSX.Element {
  const renderTime = (at: string | null | undefined): JSX.Element => <Untrusted text={at ? formatTime(at) : "–"} />;
  const formatFigure = (value: number | undefined): string => (value === undefined ? "–" : formatCount(value));
  return (
    <section class="integrity" aria-label="Integrity of this window">
      <dl class="figures">
        <Fact name={isFiltered(view) ? "Rows, unfiltered" : "Rows in window"}>{formatFigure(integrity?.entries)}</Fact>
        <Fact name="Actors">{formatFigure(integrity?.actors)}</Fact>
        <Fact name="Unattributed">
          {integrity?.unattributed ? (
            <a href={buildLogHref({ ...getWindow(view), actor: "[redacted]" })}>
              {formatCount(integrity.unattributed)}
            </a>
          ) : (
            formatFigure(integrity?.unattributed)
          )}
        </Fact>
        <Fact name="Oldest">{renderTime(integrity?.oldest)}</Fact>
        <Fact name="Newest">{renderTime(integrity?.newest)}</Fact>
      </dl>
    </section>
  );
}
