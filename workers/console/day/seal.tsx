import type { JSX } from "preact";
import { formatFingerprintsKey, formatSealKey, formatTimestampKey } from "../../../sink/documents/object-keys.ts";
import { addDays } from "../../../sink/encoding/days.ts";
import { formatCount, formatQuantity } from "../../../sink/encoding/quantities.ts";
import type { WitnessDay } from "../../client/client.ts";
import type { Seal } from "../../contract/witness.ts";
import { SingleClickButton } from "../components/button.tsx";
import { ExpandableList, LinkButton } from "../components/lists.tsx";
import { Card, Fact } from "../components/page.tsx";
import { Prose } from "../components/text.tsx";
import { Untrusted } from "../components/untrusted.tsx";
import { formatPreciseTime, formatShortDate, formatTime } from "../format.ts";
import { buildLogHref, getDayWindow } from "../log/links.ts";
import { buildDayHref, buildObjectHref } from "../route.ts";
import { parseNoteBody, saveObject } from "../sink/contents.ts";

interface Props {
  day: WitnessDay;
  previousDay: WitnessDay | undefined;
  sealBytes: Uint8Array;
  hasTimestamps: boolean;
}

/** Shows the fields only if the signature is valid, so that a forged seal cannot look authentic. */
export function SealCard({ sealBytes, ...rest }: Props): JSX.Element {
  const { day } = rest;
  const key = formatSealKey(day.day);
  const seal = day.seal === null ? null : (parseNoteBody(sealBytes) as Seal | null);
  const actions = (
    <div class="actions">
      <LinkButton to={buildObjectHref(key)}>View in the sink</LinkButton>
      <SingleClickButton onClick={() => saveObject(key, sealBytes)}>Download</SingleClickButton>
    </div>
  );
  return (
    <Card title="Seal" aside={actions}>
      {seal ? (
        <SealFacts seal={seal} {...rest} />
      ) : (
        <p>This object is not a valid seal for the day, so its fields are not shown.</p>
      )}
    </Card>
  );
}

function SealFacts({ seal, day, previousDay, hasTimestamps }: { seal: Seal } & Omit<Props, "sealBytes">): JSX.Element {
  const { entries, actors, unattributed, oldest, newest } = seal.integrity;
  return (
    <dl class="facts">
      <Fact name="Rows">
        {formatCount(entries)} by {formatQuantity(actors, "actor")},{" "}
        {unattributed > 0 ? (
          <a href={buildLogHref({ ...getDayWindow(seal.day, seal.firstDay), actor: "[redacted]" })}>
            {formatCount(unattributed)} unattributed
          </a>
        ) : (
          "none unattributed"
        )}
      </Fact>
      {oldest !== null && newest !== null && (
        <Fact name="First and last">
          <Untrusted text={`${formatPreciseTime(oldest)} to ${formatPreciseTime(newest)}`} />
        </Fact>
      )}
      <Fact name="Covers">
        {seal.since ? `From ${formatTime(seal.since)} until` : "Everything before"} {formatTime(seal.until)}
      </Fact>
      <Fact name="Signed">
        {formatTime(seal.sealedAt)}, for <Untrusted text={seal.origin} />
      </Fact>
      <Fact name="Outside timestamp">
        {day.timestamp ? <Timestamp {...day.timestamp} /> : hasTimestamps ? "None yet" : "None: timestamps are off"}
      </Fact>
      <Fact name="Digest of the rows">
        <code class="hash">{seal.digest}</code>
      </Fact>
      <Fact name="Hash of this seal">
        <code class="hash">{day.seal}</code>
      </Fact>
      <Fact name="Link to the day before">
        <PreviousSealLink seal={seal} previousDay={previousDay} />
      </Fact>
      <Fact name={seal.parts.length === 1 ? "Part" : "Parts"}>
        <ExpandableList items={seal.parts} initialCount={5} class="parts">
          {(part) => (
            <li key={part.digest}>
              {formatQuantity(part.rows, "row")}
              {part.rows > 0 && (
                <a href={buildObjectHref(formatFingerprintsKey(seal.day, part.fingerprints))}>Fingerprints</a>
              )}
              {seal.parts.length > 1 && <code class="hash">{part.digest}</code>}
            </li>
          )}
        </ExpandableList>
      </Fact>
    </dl>
  );
}

/** A timestamp on a later seal also covers this one, through the hash chain. */
function Timestamp({ day, storedAt }: { day: string; storedAt: string }): JSX.Element {
  return (
    <>
      <p>
        <a href={buildObjectHref(formatTimestampKey(day))}>A reply for the seal of {formatShortDate(day)}</a> was stored
        on {formatTime(storedAt)}.
      </p>
      <div class="hint">
        <Prose text="This page does not check it. To do so, add `--timestamp-ca` and the authority's root to the command above." />
      </div>
    </>
  );
}

function PreviousSealLink({ seal, previousDay }: { seal: Seal } & Pick<Props, "previousDay">): JSX.Element {
  if (seal.prev === null) return <p>None: this is the first seal.</p>;
  const previousDate = addDays(seal.day, -1);
  const relation =
    previousDay?.seal === seal.prev ? "Matches" : previousDay?.seal ? "Does not match" : "Cannot be compared with";
  return (
    <>
      <code class="hash">{seal.prev}</code>
      <p>
        {relation} <a href={buildDayHref(previousDate)}>the seal of {formatShortDate(previousDate)}</a>.
      </p>
    </>
  );
}
