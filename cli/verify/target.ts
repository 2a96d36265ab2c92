import { SEALS_PREFIX } from "../../sink/documents/object-keys.ts";
import type { Day } from "../../sink/encoding/days.ts";
import type { Window } from "../../sink/encoding/line.ts";
import { NO_ROWS, type RowSource } from "../../sink/segments/row-source.ts";
import { type SinkReader, withCache } from "../../sink/storage/reader.ts";
import { type Chain, listSealDays, openChain } from "../../sink/trust/chain.ts";
import { ALL_TIME, listDaysToVerify } from "../../sink/verify/check-days.ts";
import { type Connection, type ConnectionOptions, connect } from "../connection.ts";
import { CliError } from "../errors.ts";
import { createMirrorSource, openExistingMirror, readSealHashes } from "../sources/directory.ts";
import { ExportFile } from "../sources/export-file.ts";
import { type KeyOptions, requirePinnedKey } from "../sources/pinned-key.ts";
import { createServerSource } from "../sources/server-rows.ts";
import { openServerChain } from "../sources/server-sink.ts";
import { parseWindowOptions, type WindowOptions } from "../window.ts";
import type { Timestamps } from "./timestamps.ts";

export interface VerificationOptions extends ConnectionOptions, WindowOptions, KeyOptions {
  from?: string;
  rows?: string;
  mirror?: string;
  sealsOnly?: boolean;
  timestampCa?: string;
}

/** What one verification checks, and against what. */
export interface VerificationTarget {
  chain: Chain;
  days: Day[];
  rows: RowSource;
  /** Where each thing comes from. `rows` is null when only seals are checked. */
  sources: { sink: string; rows: string | null; mirror: string | null };
  /** Set when the sink is a directory. */
  mirrorDirectory: string | null;
  mirrorSink: SinkReader | null;
  /** The mirror's seal hashes. */
  recordedSeals: ReadonlyMap<Day, string>;
  /** A source of the changed rows' witnessed values. */
  earlierRows: RowSource | null;
  /** The period stops where the copy does, and not at today. */
  endsWithCopy: boolean;
  /** Set when each day must have an outside timestamp. */
  timestamps: Timestamps | null;
}

export async function openVerificationTarget(
  options: VerificationOptions,
  existingConnection?: Connection,
): Promise<VerificationTarget> {
  const { from, mirror, sealsOnly } = options;
  const window: Window = { ...ALL_TIME, ...parseWindowOptions(options) };
  const mirrorSink = mirror === undefined ? null : openExistingMirror(mirror);
  const recordedSeals = mirrorSink ? await readSealHashes(mirrorSink) : new Map<Day, string>();
  if (mirrorSink && recordedSeals.size === 0) throw new CliError(`${mirror} holds no seal to compare with.`);

  const connection = from === undefined ? (existingConnection ?? connect(options)) : undefined;
  const key = await requirePinnedKey(options, connection);
  const location = connection?.url ?? (from as string);
  const chain = await (connection
    ? openServerChain(connection.client, key)
    : openChain(
        {
          sink: withCache(openExistingMirror(location), [SEALS_PREFIX], Number.POSITIVE_INFINITY),
          copies: null,
          isMirror: true,
        },
        { key },
        Date.now(),
      ));
  const ownRows = connection ? createServerSource(connection.client) : createMirrorSource(location);
  const earlier = mirror ?? (options.rows === undefined ? undefined : from);

  const endsWithCopy = !connection && window.until === null;
  const daysWithSeals = new Set([...listSealDays(chain), ...recordedSeals.keys()]);
  return {
    chain,
    days: listDaysToVerify(chain, window, recordedSeals.keys()).filter(
      (day) => !endsWithCopy || day <= (chain.tip?.day ?? "") || daysWithSeals.has(day),
    ),
    rows: sealsOnly ? NO_ROWS : options.rows === undefined ? ownRows : new ExportFile(options.rows, chain, window),
    sources: { sink: location, rows: sealsOnly ? null : (options.rows ?? location), mirror: mirror ?? null },
    mirrorDirectory: from ?? null,
    mirrorSink,
    recordedSeals,
    earlierRows: earlier === undefined ? null : createMirrorSource(earlier),
    endsWithCopy,
    timestamps:
      options.timestampCa === undefined
        ? null
        : (await import("./timestamps.ts")).openTimestamps(options.timestampCa, chain),
  };
}
