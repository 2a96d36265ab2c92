import pLimit from "p-limit";
import type { AmendmentSummary } from "../../sink/documents/amendment.ts";
import { type Finding, isOpen, isRowChangeFinding } from "../../sink/documents/finding.ts";
import { getRowName } from "../../sink/documents/fingerprints.ts";
import { parseAmendmentKey } from "../../sink/documents/object-keys.ts";
import { isExpired } from "../../sink/documents/report.ts";
import { toUtf8 } from "../../sink/encoding/bytes.ts";
import type { Day } from "../../sink/encoding/days.ts";
import { iterateLines, type Lines, parseLine } from "../../sink/encoding/line.ts";
import { type DayPlan, planDays } from "../../sink/segments/day-plan.ts";
import type { RowSource } from "../../sink/segments/row-source.ts";
import { listAmendmentKeys, readErasedIds } from "../../sink/trust/amendments.ts";
import { type Chain, listSealDays, readNewerReport } from "../../sink/trust/chain.ts";
import {
  countRetainedErasedRows,
  type DayCheck,
  listNewerAmendments,
  verifyDays,
} from "../../sink/verify/check-days.ts";
import { MAX_LISTED_ROWS } from "../finding-text.ts";
import {
  createDayFileSource,
  createMirrorSource,
  formatRowsKey,
  MIRRORED_DAYS_FILE,
  readMirroredDays,
} from "../sources/directory.ts";
import { PARALLEL_REQUESTS } from "../sources/server-sink.ts";
import { Progress } from "../terminal.ts";
import type { MirrorDirectory } from "./directory.ts";

/** How far past its sealed size a part is downloaded, so that a server cannot fill the disk. */
const SURPLUS_MAX_BYTES = 256 * 1024 * 1024;

/** Keeps a mirror's files of rows. */
export class RowsCopier {
  readonly added = { rowDays: 0, rows: 0 };
  /** Erased rows that the mirror still holds, those that this run deleted, and the days with rows that no erasure saw. */
  readonly erased = { kept: 0, removed: 0, unreached: [] as Day[] };
  /** Why the rows of some days were not kept. */
  readonly findings: Finding[] = [];
  /** Days whose rows retention removed before they could be copied. */
  trimmedDays = 0;
  /** Days whose rows the mirror had and has lost, and that the server no longer has. */
  readonly lostDays: Day[] = [];
  readonly progress = new Progress();
  #chain: Chain;
  readonly #directory: MirrorDirectory;
  readonly #server: RowSource;
  readonly #refreshChain: () => Promise<Chain>;

  constructor(chain: Chain, directory: MirrorDirectory, server: RowSource, refreshChain: () => Promise<Chain>) {
    this.#refreshChain = refreshChain;
    this.#chain = chain;
    this.#directory = directory;
    this.#server = server;
  }

  async copyDays(days: Day[]): Promise<void> {
    const chain = this.#chain;
    const wasMirrored = readMirroredDays(this.#directory.path);
    const lastMirroredDay = days.findLast((day) => this.#directory.has(formatRowsKey(day))) ?? "";
    // With no record yet, the days after the mirror's last file are new to it.
    const hasRecord = this.#directory.has(MIRRORED_DAYS_FILE);
    const mirroredDays = new Set(
      listSealDays(chain).filter((day) => wasMirrored(day) && (hasRecord || day <= lastMirroredDay)),
    );
    const saveRecord = (): Promise<void> =>
      this.#directory.add(
        MIRRORED_DAYS_FILE,
        [...mirroredDays].sort().map((day) => toUtf8(`${day}\n`)),
        { mayReplace: true },
      );
    await saveRecord();
    const plans = await planDays(
      chain,
      days.filter((day) => !this.#directory.has(formatRowsKey(day))),
    );
    await forEachConcurrently(plans, async (plan) => {
      const { day, seal } = plan;
      const check = isExpired(chain.report?.body, day) ? null : await this.#fetchDay(plan);
      if (check && listOpenChanges(check).length === 0) {
        this.added.rowDays++;
        this.added.rows += check.result.rows;
        mirroredDays.add(day);
      } else if (check && !isExpired((await readNewerReport(chain, undefined))?.body, day)) {
        this.findings.push(
          ...listOpenChanges(check).map((finding) => ({ ...finding, rows: finding.rows.slice(0, MAX_LISTED_ROWS) })),
        );
      } else if (mirroredDays.has(day)) this.lostDays.push(day);
      else this.trimmedDays += Number((seal?.body.integrity.entries ?? 0) > 0);
    });
    await saveRecord();
  }

  /** Counts the erased rows that the mirror holds. With `mayRemove`, it deletes them. */
  async applyErasures(mayRemove: boolean): Promise<void> {
    const chain = this.#chain;
    const report = chain.report?.body;
    const mirroredDays = listSealDays(chain).filter((day) => this.#directory.has(formatRowsKey(day)));
    const amended = new Set(listAmendmentKeys(chain).map((key) => parseAmendmentKey(key)?.day));
    const plans = await planDays(
      chain,
      mirroredDays.filter((day) => amended.has(day)),
    );
    for (const plan of plans) await this.#applyErasuresToDay(plan, mayRemove);
    if (!mayRemove || Object.keys(report?.erasures ?? {}).length === 0) return;

    const unreached = new Set(mirroredDays.filter((day) => isExpired(report, day)));
    const accepted = plans.flatMap((plan) => (hasAcceptance(plan) ? plan.day : []));
    for await (const check of verifyDays(chain, createMirrorSource(this.#directory.path), accepted))
      if (listNewerAmendments(check).length > 0) unreached.add(check.result.day);
    this.erased.unreached = [...unreached].sort();
  }

  async #applyErasuresToDay(plan: DayPlan, mayRemove: boolean): Promise<void> {
    const ids = await readErasedIds(this.#chain, listAmendments(plan));
    if (ids.size === 0) return;
    const readKeptLines = () => omitErasedLines(ids, plan, createMirrorSource(this.#directory.path));
    let count = 0;
    for await (const { erased } of readKeptLines()) count += erased;
    if (count === 0) return;
    const isClean = (check: DayCheck): boolean => countRetainedErasedRows(check) === 0;
    const tryStore = async (lines: Lines): Promise<boolean> => {
      const check = await this.#storeIfValid(plan.day, lines, isClean);
      return listOpenChanges(check).length === 0 && isClean(check);
    };
    // The mirror's own rows are tried first, since they may hold old values that the log no longer has. Only an
    // acceptance is a reason to take the server's: an erasure alone must not be able to rewrite the other rows.
    const isRemoved =
      mayRemove &&
      ((await tryStore(extractLines(readKeptLines()))) ||
        (hasAcceptance(plan) && (await tryStore(this.#downloadDay(plan)))));
    this.erased[isRemoved ? "removed" : "kept"] += count;
  }

  /** Rows that differ may have been erased since the chain was opened, and are then fetched and checked again. */
  async #fetchDay(plan: DayPlan): Promise<DayCheck> {
    for (;;) {
      const known = listAmendmentKeys(this.#chain, [plan.day]).length;
      const check = await this.#storeIfValid(plan.day, this.#downloadDay(plan), () => true);
      if (listOpenChanges(check).length === 0) return check;
      this.#chain = await this.#refreshChain();
      if (listAmendmentKeys(this.#chain, [plan.day]).length === known) return check;
    }
  }

  /** Stages a day's rows, verifies the staged file itself, and keeps it if it passes. */
  async #storeIfValid(day: Day, lines: Lines, isAcceptable: (check: DayCheck) => boolean): Promise<DayCheck> {
    let stagedCheck: DayCheck | undefined;
    const isValid = async (staged: string): Promise<boolean> => {
      for await (const check of verifyDays(
        this.#chain,
        createDayFileSource(() => staged),
        [day],
      ))
        stagedCheck = check;
      return stagedCheck !== undefined && listOpenChanges(stagedCheck).length === 0 && isAcceptable(stagedCheck);
    };
    // Unlike the sink, rows hold what people did, so only their owner may read the file.
    await this.#directory.add(formatRowsKey(day), lines, { mode: 0o600, isValid, mayReplace: true });
    return stagedCheck as DayCheck;
  }

  async *#downloadDay({ day, segments }: DayPlan): AsyncGenerator<Uint8Array> {
    for (const segment of segments) {
      this.progress.update(() => `Copying the rows of ${day}, part ${segment.index + 1} of ${segments.length}`);
      let bytesLeft = segment.size.bytes + SURPLUS_MAX_BYTES;
      for await (const chunk of this.#server.readSegment(segment)) {
        yield chunk;
        bytesLeft -= chunk.length;
        if (bytesLeft < 0) return;
      }
    }
  }
}

const listAmendments = ({ segments }: DayPlan): AmendmentSummary[] => segments.flatMap(({ amendments }) => amendments);
const hasAcceptance = (plan: DayPlan): boolean => listAmendments(plan).some(({ kind }) => kind === "accepted");

const listOpenChanges = ({ result }: DayCheck): Finding[] =>
  result.findings.filter((finding) => isRowChangeFinding(finding) && isOpen(finding));

/** Yields a day's lines less the erased ones, and how many of those there were, a chunk at a time. */
async function* omitErasedLines(
  ids: Set<string>,
  { segments }: DayPlan,
  source: RowSource,
): AsyncGenerator<{ lines: Uint8Array; erased: number }> {
  for (const segment of segments) {
    for await (const chunk of source.readSegment(segment)) {
      const all = [...iterateLines(chunk)];
      const kept = all.filter((line) => !ids.has(getRowName(parseLine(line)).id));
      yield { lines: Buffer.concat(kept), erased: all.length - kept.length };
    }
  }
}

async function* extractLines(chunks: AsyncIterable<{ lines: Uint8Array }>): AsyncGenerator<Uint8Array> {
  for await (const { lines } of chunks) yield lines;
}

/** Calls `work` for several items at once. After a failure it starts no more, and waits for those in flight. */
async function forEachConcurrently<Item>(items: Item[], work: (item: Item) => Promise<void>): Promise<void> {
  const failures: unknown[] = [];
  await pLimit(PARALLEL_REQUESTS).map(items, async (item) => {
    if (failures.length === 0) await work(item).catch((error) => failures.push(error));
  });
  if (failures.length > 0) throw failures[0];
}
