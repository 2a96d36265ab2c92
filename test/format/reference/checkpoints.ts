// The page's "Checkpoints".
import { listNames, openDocument } from "./notes.ts";
import { addDays, getDayStart, HOUR_MS, hashData } from "./rows.ts";

const LAST_MS = 9_999_999_999_999;
export const parseSince = (name) => new Date(LAST_MS - Number(name.slice(12, 25))).toISOString();
const getHour = (time) => time.slice(0, 13);
const isEmpty = (span) => span?.parts.every(({ rows }) => rows === 0);

function listSpans({ earlier, since, until, parts }) {
  if (!isEmpty(earlier.at(-1)) || !isEmpty({ parts })) return [...earlier, { since, until, parts }];
  return [...earlier.slice(0, -1), { ...earlier.at(-1), until }];
}

/** The `spans` from `firstDay` on, the `lost` periods as `[since, until]`, and the names that are `foreign`. */
export function readCheckpoints({ sink, copies, nowMs }, { keys, named, isTrusted, report }, firstDay) {
  const openCheckpoint = (name, signers) => {
    const checkpoint = openDocument(copies.get(name), "checkpoint", signers);
    return checkpoint?.since === parseSince(name) ? checkpoint : null;
  };
  const names = listNames(copies, /^checkpoints\/\d{13}-\d\.note$/).filter(
    (name) => Date.parse(parseSince(name)) <= nowMs + HOUR_MS,
  );
  const started = keys.findLastIndex((key) => sink.has(`started/${key.split("+")[1]}.note`));
  const newest = names.map((name) => openCheckpoint(name, keys.slice(Math.max(started, 0)))).find(Boolean);
  const found = { spans: [], lost: [], foreign: [] };
  if (!newest) return { ...found, lost: started < 0 ? [] : [[getDayStart(firstDay), "~"]] };

  const addCheckpoint = (checkpoint) => {
    found.lost.push([checkpoint.until, found.spans[0]?.since ?? checkpoint.until]);
    found.spans.unshift(...listSpans(checkpoint));
    named.add(checkpoint.beforeHour);
  };
  addCheckpoint(newest);
  for (const name of names) {
    const reached = found.spans[0].since;
    if (getHour(parseSince(name)) >= getHour(reached) || parseSince(name) < firstDay) continue;
    const checkpoint = openCheckpoint(name, keys);
    if (isTrusted(checkpoint) && checkpoint.until <= reached) addCheckpoint(checkpoint);
    else found.foreign.push(name);
  }
  const { firstSince, restartedAt } = newest;
  found.lost.push([firstSince, found.spans[0].since]);
  if (restartedAt) found.lost.push([getDayStart(restartedAt.slice(0, 10)), restartedAt]);
  const storedHashes = new Set(names.map((name) => hashData(copies.get(name))));
  for (const { since, until, hash: reported } of report?.checkpoints ?? []) {
    const isKnownLost = found.lost.some(([from, to]) => from <= since && until <= to);
    if (!storedHashes.has(reported) && !isKnownLost) found.lost.push([getDayStart(firstDay), until]);
  }
  return found;
}

/** Returns the intersection of each period in `lost` with `day`. */
export const clipPeriodsToDay = (day, lost) =>
  lost
    .map(([since, until]) => ({
      since: [since, getDayStart(day)].sort()[1],
      until: [until, getDayStart(addDays(day, 1))].sort()[0],
    }))
    .filter(({ since, until }) => since < until);
