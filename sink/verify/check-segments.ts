import pLimit from "p-limit";
import type { Finding } from "../documents/finding.ts";
import { isExpired } from "../documents/report.ts";
import { EMPTY_DIGEST, hashBytes } from "../encoding/hash.ts";
import { AUDIT_DIGEST_MAX_ROWS } from "../encoding/line.ts";
import { isMoveHalf } from "../findings/moves.ts";
import type { ChangeSet, RowChange } from "../findings/row-change.ts";
import { type Batch, batchSegments, readBatch } from "../segments/batches.ts";
import { withSegmentReadAhead } from "../segments/readers.ts";
import type { RowSource } from "../segments/row-source.ts";
import type { Segment } from "../segments/segment.ts";
import type { Chain, Stores } from "../trust/chain.ts";
import { BUFFER_MAX_BYTES, digestSegment, SegmentComparer, type SegmentRead } from "./compare-segment.ts";
import { excuseSignedRemovals, isBeingErased } from "./removals.ts";
import { RowValueLoader, type ValueOptions } from "./row-values.ts";
import { createPassedCheck, type SegmentCheck } from "./segment-check.ts";

/** A finding's id and count depend on none of these options. */
export interface SegmentCheckOptions {
  /** How many rows a finding names. The default is all of a part's. */
  maxRowsPerFinding?: number;
  /** How many rows `deleted` and `inserted` findings may name in total beyond that limit, so that moves can be paired. */
  maxExtraRows?: number;
  /** Restricts the named rows and the retained changes. */
  includesRow?: (id: string) => boolean;
  /** Selects the findings whose changes a check returns in `changeSets`. */
  retainChanges?: (finding: Finding) => boolean;
  values?: ValueOptions;
  /** Every segment is expected to differ, so copies are read ahead across batches and a large segment is read once. */
  expectsChanges?: boolean;
}

/** The work that one verification has done so far. */
export interface Usage {
  /** The bytes of rows whose read has begun. */
  bytes: number;
  namedRows: number;
  valueBytes: number;
}

interface BatchResult {
  checks: SegmentCheck[];
  /** Set if an error ended the batch. The checks before it are still valid. */
  failure?: { error: unknown };
}

/** Compares segments with what was signed. An unchanged segment costs one digest. */
export class SegmentChecker {
  readonly #chain: Chain;
  readonly #source: RowSource;
  readonly #options: SegmentCheckOptions;
  readonly #comparer: SegmentComparer;
  readonly #valueLoader: RowValueLoader;
  /** A comparison holds a segment's fingerprints in memory, so only one runs at a time. */
  readonly #runExclusively = pLimit(1);
  readonly #counts = { bytes: 0, namedRows: 0, extraRows: 0 };

  constructor(chain: Chain, source: RowSource, options: SegmentCheckOptions = {}) {
    this.#chain = chain;
    this.#source = source;
    this.#options = options;
    this.#comparer = new SegmentComparer(source);
    this.#valueLoader = new RowValueLoader(options.values);
  }

  get usage(): Usage {
    return { bytes: this.#counts.bytes, namedRows: this.#counts.namedRows, valueBytes: this.#valueLoader.loadedBytes };
  }

  /** Yields the checks in order, with several reads in flight. It checks at least one segment before it stops. */
  async *checkSegments(segments: Segment[], shouldStop = (_usage: Usage) => false): AsyncGenerator<SegmentCheck> {
    const isStopped = (): boolean => shouldStop(this.usage);
    const stores = this.#options.expectsChanges ? withSegmentReadAhead(this.#chain, segments) : null;
    const batches = batchSegments(segments, this.#source);
    const running: { batch: Batch; result: Promise<BatchResult> }[] = [];
    // A segment too large to buffer is read alone, which bounds memory and the overrun of a budget.
    const canStart = (batch: Batch): boolean =>
      running.length === 0 ||
      (running.length < this.#source.concurrency &&
        [batch, ...running.map((other) => other.batch)].every(({ bytes }) => bytes <= BUFFER_MAX_BYTES));
    try {
      for (let nextIndex = 0; ;) {
        for (const batch of batches.slice(nextIndex, nextIndex + this.#source.concurrency)) {
          if (!canStart(batch) || (nextIndex > 0 && isStopped())) break;
          nextIndex++;
          this.#counts.bytes += batch.bytes;
          const result = this.#checkBatch(batch.segments, stores, isStopped);
          result.catch(() => {}); // Rethrown below, in order.
          running.push({ batch, result });
        }
        const oldest = running.shift();
        if (!oldest) return;
        const { checks, failure } = await oldest.result;
        yield* checks;
        if (failure) throw failure.error;
        if (checks.length < oldest.batch.segments.length) return;
      }
    } finally {
      await Promise.allSettled(running.map(({ result }) => result));
    }
  }

  async #checkBatch(segments: Segment[], sharedStores: Stores | null, isStopped: () => boolean): Promise<BatchResult> {
    const buffers = await readBatch(this.#source, segments);
    const digests = await Promise.all(buffers.map((buffer) => buffer && hashBytes(buffer)));
    const suspects = segments.filter((segment, index) => !this.#matchDigest(segment, digests[index] ?? null));
    const stores = sharedStores ?? withSegmentReadAhead(this.#chain, suspects);
    const result: BatchResult = { checks: [] };
    try {
      for (const [index, segment] of segments.entries()) {
        const buffer = buffers[index];
        if (!buffer && index > 0 && isStopped()) break;
        const read = buffer ? { digest: digests[index] ?? null, buffer: [buffer] } : await this.#readSegment(segment);
        const check = this.#matchDigest(segment, read.digest);
        result.checks.push(check ?? (await this.#runExclusively(() => this.#findChanges(segment, read, stores))));
      }
    } catch (error) {
      result.failure = { error };
    }
    result.checks = await excuseSignedRemovals(this.#chain, this.#source, result.checks);
    const findings = result.checks.flatMap((check) => (check.isExpired ? [] : check.findings));
    await this.#valueLoader.locateMovedRows(this.#source, findings).catch((error) => {
      result.failure ??= { error };
    });
    return result;
  }

  /** Skips the digest pass if a difference is expected and the segment cannot be buffered. The diff digests it too. */
  async #readSegment(segment: Segment): Promise<SegmentRead> {
    const skipsDigest = this.#options.expectsChanges && segment.size.bytes > BUFFER_MAX_BYTES;
    return skipsDigest ? { digest: null, buffer: null } : digestSegment(this.#source, segment);
  }

  /** Returns a passed check if the source may have `digest` for this segment, or else null. */
  #matchDigest(segment: Segment, digest: string | null): SegmentCheck | null {
    const { amendments, versions, day } = segment;
    const report = this.#chain.report?.body;
    const isLive = this.#source.kind === "live";
    // A file may predate any amendment. The live log may lag only behind an erasure that is in progress.
    const oldestVersion = isLive ? amendments.findLastIndex((amendment) => !isBeingErased(amendment, report)) + 1 : 0;
    const version = versions.findLastIndex((content) => content.digest === digest);
    if (version >= oldestVersion) return createPassedCheck(segment, version);
    const isPurged = isLive && digest === EMPTY_DIGEST && isExpired(report, day);
    return isPurged ? { ...createPassedCheck(segment, amendments.length), rows: 0, digest } : null;
  }

  async #findChanges(segment: Segment, read: SegmentRead, stores: Stores): Promise<SegmentCheck> {
    const { includesRow = () => true, retainChanges = () => false } = this.#options;
    const diff = await this.#comparer.diffClosestVersion(segment, read, stores);
    const passed = this.#matchDigest(segment, diff.digest);
    if (passed) return passed;

    const changeSets = diff.changeSets.map(({ finding, changes }) => ({
      finding,
      changes: changes.filter(({ id }) => includesRow(id)),
    }));
    const named = changeSets.map((changeSet) => this.#selectNamedChanges(changeSet));
    const rows = await this.#valueLoader.loadValues(segment, named.flat(), diff);
    this.#counts.bytes += diff.bytes;
    this.#counts.namedRows += rows.length;
    return {
      segment,
      rows: diff.rows,
      digest: diff.digest,
      version: diff.version,
      findings: changeSets.map(({ finding }, index) => ({ ...finding, rows: rows.splice(0, named[index]?.length) })),
      changeSets: changeSets.filter(({ finding }) => retainChanges(finding)),
      isExpired: false,
    };
  }

  #selectNamedChanges({ finding, changes }: ChangeSet): RowChange[] {
    const { maxRowsPerFinding = AUDIT_DIGEST_MAX_ROWS, maxExtraRows = 0 } = this.#options;
    const extraRows = isMoveHalf(finding) ? maxExtraRows - this.#counts.extraRows : 0;
    const named = changes.slice(0, maxRowsPerFinding + extraRows);
    this.#counts.extraRows += Math.max(0, named.length - maxRowsPerFinding);
    return named;
  }
}
