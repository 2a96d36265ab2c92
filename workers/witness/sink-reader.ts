import { WorkerEntrypoint } from "cloudflare:workers";
import * as z from "zod/mini";
import { CountSchema, DaySchema, HashSchema } from "../../sink/documents/document.ts";
import type { SinkStore } from "../../sink/storage/bucket.ts";
import type { Listing, ListRequest } from "../../sink/storage/reader.ts";
import type { Bucket, CheckRequest, CheckResponse, WitnessDescription, WitnessReader } from "../contract/witness.ts";
import { createClock } from "./core/clock.ts";
import type { WitnessEnv } from "./core/env.ts";
import { findBindingProblem, openStores } from "./core/services.ts";
import { readSettings } from "./core/settings.ts";
import { runCheck } from "./runner/entry-points.ts";

const CheckRequestSchema = z.object({
  days: z.array(DaySchema),
  firstPart: CountSchema,
  cancelledEntries: z._default(z.array(HashSchema), []),
});

/**
 * All that the API Worker can do to the buckets. An R2 binding cannot be made read-only, but this can. `check`
 * may lead to a report, but takes only days and acknowledgements to cancel, so the caller cannot close a finding.
 */
export class SinkReader extends WorkerEntrypoint<WitnessEnv> implements WitnessReader {
  list(request: ListRequest, bucket?: Bucket): Promise<Listing> {
    return this.#openStore(bucket).list(request);
  }

  read(keys: string[], bucket?: Bucket): Promise<(Uint8Array | null)[]> {
    return this.#openStore(bucket).read(keys);
  }

  open(key: string, bucket?: Bucket): ReturnType<WitnessReader["open"]> {
    return this.#openStore(bucket).open(key);
  }

  check(request: CheckRequest): Promise<CheckResponse> {
    // The API Worker is not trusted to have validated its input.
    return runCheck(this.env, { kind: "check", ...CheckRequestSchema.parse(request) }, createClock());
  }

  async describe(): Promise<WitnessDescription> {
    const settings = await readSettings(this.env, Date.now());
    return {
      publicKey: settings.key?.verifier.text ?? null,
      previousKey: settings.previousKey?.text ?? null,
      isStarted: settings.isStarted,
      since: settings.since,
      hasHeartbeatUrl: settings.heartbeatUrl !== null,
      hasAlertUrl: settings.alertUrl !== null,
      acknowledgements: settings.acknowledgements,
      erasures: settings.erasures,
      hasTimestampUrl: settings.timestampUrl !== null,
      problems: settings.problems,
      bindingProblem: findBindingProblem(this.env),
    };
  }

  #openStore(bucket: Bucket = "sink"): SinkStore {
    return openStores(this.env)[bucket === "copies" ? "copies" : "sink"];
  }
}
