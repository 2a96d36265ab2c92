import * as z from "zod/mini";
import {
  AMENDMENTS_PREFIX,
  CHECKPOINTS_PREFIX,
  parseCheckpointKey,
  parseReportKey,
  SEALS_PREFIX,
} from "../../sink/documents/object-keys.ts";
import { parseVerifierKey } from "../../sink/encoding/keys.ts";
import { fitsBytes } from "../../sink/encoding/line.ts";
import {
  iterateObjects,
  type Listing,
  type ListRequest,
  type SinkObject,
  type SinkReader,
  withCache,
} from "../../sink/storage/reader.ts";
import { type Chain, openChain } from "../../sink/trust/chain.ts";
import { decodeCursor, encodeCursor } from "../contract/cursor.ts";
import { AuditError, quoteText } from "../contract/errors.ts";
import type { Bucket, SinkPage, SinkQuerySchema, WitnessDescription, WitnessReader } from "../contract/witness.ts";
import type { ApiEnv } from "./env.ts";

const R2_KEY_MAX_BYTES = 1024;

/** A request may invoke 32 Workers, itself included. */
const MAX_WITNESS_CALLS = 30;

/** The request has made all the calls to the witness that it may. Its results so far are valid. */
export class WitnessCallLimitError extends AuditError {
  constructor() {
    super(
      "unavailable",
      `The request needs more than ${MAX_WITNESS_CALLS} calls to the witness. Use a shorter window, or fewer rows.`,
    );
  }
}

/** The witness's entrypoint, with its failures as `AuditError`s. It counts its calls, since a request gets few. */
export class WitnessClient implements WitnessReader {
  calls = 0;
  readonly #reader: WitnessReader;

  constructor({ SINK_READER }: ApiEnv) {
    if (!SINK_READER) {
      throw new AuditError(
        "not_configured",
        "The service binding SINK_READER is missing. Deploy the witness, then the API Worker.",
      );
    }
    this.#reader = SINK_READER;
  }

  describe: WitnessReader["describe"] = () => this.#callWitness((reader) => reader.describe());
  list: WitnessReader["list"] = (request, bucket) => this.#callWitness((reader) => reader.list(request, bucket));
  read: WitnessReader["read"] = (keys, bucket) => this.#callWitness((reader) => reader.read(keys, bucket));
  open: WitnessReader["open"] = (key, bucket) => this.#callWitness((reader) => reader.open(key, bucket));
  check: WitnessReader["check"] = (request) => this.#callWitness((reader) => reader.check(request));

  openBucket(bucket: Bucket): SinkReader {
    return { list: (request) => this.list(request, bucket), read: (keys) => this.read(keys, bucket) };
  }

  async #callWitness<T>(call: (reader: WitnessReader) => Promise<T>): Promise<T> {
    if (this.calls >= MAX_WITNESS_CALLS) throw new WitnessCallLimitError();
    this.calls++;
    try {
      return await call(this.#reader);
    } catch (cause) {
      // RPC drops an error's class, so the witness is asked whether a binding is missing.
      const problem = await this.#reader.describe().then(
        ({ bindingProblem }) => bindingProblem,
        () => null,
      );
      if (problem) throw new AuditError("not_configured", problem);
      throw new AuditError("unavailable", "The witness could not read its stores, so nothing was checked. Try again.", {
        cause,
      });
    }
  }
}

/** Opens the chain under the witness's own key. A client that does not trust this server pins a key itself. */
export async function openWitnessedChain(
  witness: WitnessClient,
): Promise<{ chain: Chain; description: WitnessDescription }> {
  const description = await witness.describe();
  const { publicKey, previousKey, since, problems } = description;
  if (publicKey === null) throw new AuditError("not_configured", problems.join(" "));
  const trust = {
    key: await parseVerifierKey(publicKey),
    previousKey: previousKey === null ? null : await parseVerifierKey(previousKey),
    witnessSince: since,
  };
  const stores = {
    sink: withCache(witness.openBucket("sink"), [SEALS_PREFIX, AMENDMENTS_PREFIX]),
    copies: witness.openBucket("copies"),
  };
  return { chain: await openChain(stores, trust, Date.now()), description };
}

export async function listBucket(
  env: ApiEnv,
  bucket: Bucket,
  { prefix, search, order, cursor, limit }: z.output<typeof SinkQuerySchema>,
): Promise<SinkPage> {
  const request = order === "key" ? [bucket, prefix] : [bucket, prefix, order];
  const after = cursor === undefined ? null : decodeCursor(request, cursor, z.string());
  const matchesSearch = ({ key }: SinkObject): boolean => key.includes(search);
  const store = new WitnessClient(env).openBucket(bucket);
  const page = { prefix, after, limit };
  const { objects, next } = await (order === "key" ? store.list(page) : listNewest(store, page, matchesSearch));
  return { objects: objects.filter(matchesSearch), next: next === null ? null : encodeCursor(request, next) };
}

/** Returns the key with any number that counts down made to count up, so that each kind sorts from old to new. */
function getChronologicalKey(key: string): string {
  const [run, since] = [parseReportKey(key), parseCheckpointKey(key)];
  if (run !== null) return key.replace("/", `/${String(run).padStart(10, "0")}`);
  return since === null ? key : key.replace(CHECKPOINTS_PREFIX, `${CHECKPOINTS_PREFIX}${since}`);
}

/** R2 lists in one direction only, so this lists the whole prefix, and keeps the requested page. */
async function listNewest(
  store: SinkReader,
  { prefix, after, limit }: ListRequest,
  matchesSearch: (object: SinkObject) => boolean,
): Promise<Listing> {
  const kept: { sortKey: string; object: SinkObject }[] = [];
  const truncatePage = (): unknown => kept.sort((a, b) => (a.sortKey < b.sortKey ? 1 : -1)).splice(limit + 1);
  for await (const object of iterateObjects(store, { prefix })) {
    const sortKey = getChronologicalKey(object.key);
    if (matchesSearch(object) && (!after || sortKey < after) && kept.push({ sortKey, object }) > 4 * limit)
      truncatePage();
  }
  truncatePage();
  const next = kept.length > limit ? (kept[limit - 1]?.sortKey ?? null) : null;
  return { objects: kept.slice(0, limit).map(({ object }) => object), next };
}

export async function createObjectResponse(env: ApiEnv, bucket: Bucket, key: string): Promise<Response> {
  const object = fitsBytes(key, R2_KEY_MAX_BYTES) ? await new WitnessClient(env).open(key, bucket) : null;
  if (!object) {
    const name = bucket === "sink" ? "sink" : "copies bucket";
    throw new AuditError("not_found", `The ${name} has no object ${quoteText(key)}. GET /api/${bucket} lists them.`, {
      field: "key",
    });
  }
  return new Response(object.body, { headers: { "content-type": "application/octet-stream" } });
}

/** Once days are being sealed, a row with a past time is a backdated row. */
export async function assertImportOpen(env: ApiEnv): Promise<void> {
  const witness = new WitnessClient(env);
  const [{ isStarted }, seals] = await Promise.all([
    witness.describe(),
    witness.list({ prefix: SEALS_PREFIX, limit: 1 }),
  ]);
  if (!isStarted && seals.objects.length === 0) return;
  const fix = "Record the rows now with POST /api/audit, with each one's time in occurredAt.";
  throw new AuditError(
    "import_closed",
    `The witness has been started, so rows can no longer be given a past time. ${fix}`,
  );
}
