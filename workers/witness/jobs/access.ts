import * as z from "zod/mini";
import { TimeSchema } from "../../../sink/documents/document.ts";
import { createAcknowledger, createFinding, type Finding, isOpen } from "../../../sink/documents/finding.ts";
import { tryOrNull } from "../../../sink/encoding/bytes.ts";
import { formatTime } from "../../../sink/encoding/days.ts";
import { sha256Hex } from "../../../sink/encoding/hash.ts";
import { formatQuantity } from "../../../sink/encoding/quantities.ts";
import { type AccessEvent, type LiveToken, readGrants, type StoredRule } from "../../audit/access/grants.ts";
import { quoteText } from "../../contract/errors.ts";
import { REDACTED } from "../../contract/redact/values.ts";
import { formatTokenFindingPrefix } from "../../contract/token-adoption.ts";
import { defineJob, observeKind } from "../core/job.ts";

// Every valid token and every folder rule must be accounted for: by an audit row since the last report, or else by
// that report, which keeps their hashes because retention deletes old rows.

/** This many grants get a finding each. The rest share one. */
const MAX_SINGLE_FINDINGS = 100;
/** Audit rows are read again from this long before the last check, which covers any that were being committed. */
const OVERLAP_MS = 60_000;

/** The hashed state of each grant that the audit rows up to `at` account for, by the grant's name. */
const AccessStateSchema = z.object({ at: TimeSchema, grants: z.record(z.string(), z.string()) });
type AccessState = z.infer<typeof AccessStateSchema>;

/** A token or a folder rule, as it is stored now. */
interface Grant {
  /** `t` for a token or `f` for a folder, then a hash of its id or path. */
  name: string;
  state: string;
  /** Whether its audit rows give it this state. Null if there are none since the last check. */
  isRecorded: boolean | null;
  /** Retention may have deleted its audit row before the witness first checked. */
  mayPredate: boolean;
  message: string;
}

type Discrepancy = Pick<Grant, "name" | "state" | "message">;

export const accessJob = defineJob({
  stateSchema: z.object({ access: z._default(z.nullable(AccessStateSchema), null) }),
  listRoutineFields: () => ["access"],

  async run({ db, scope, chain }, { access: previous }) {
    const report = chain.report?.body;
    const { now, tokens, rules, events } = await readGrants(db, scope, previous?.at ?? "");
    const history = new AccessHistory(events);
    const expiredBefore = (previous ? null : report?.expiredBefore) ?? "";
    const current = [
      ...tokens.map((token) => describeToken(token, history, expiredBefore)),
      ...rules.map((rule) => describeRule(rule, history, expiredBefore)),
    ];
    const { grants, unaccounted } = reconcileGrants(current, previous);
    const removedRules = findRemovedRules(current, history, previous);
    for (const { name } of removedRules) grants[name] = "";

    const findings = createAccessFindings([...unaccounted, ...removedRules]);
    // While a finding is open the same rows are read again, since a repair may restore the row that accounts for it.
    const hasOpenFinding = findings.map(createAcknowledger(report?.acknowledged ?? [])).some(isOpen);
    const at = hasOpenFinding ? (previous?.at ?? formatTime(0)) : formatTime(Date.parse(now) - OVERLAP_MS);
    return { observation: observeKind("access", findings), update: () => ({ access: { at, grants } }) };
  },
});

/** The audit rows about tokens and folder rules since the last check. */
class AccessHistory {
  readonly events: AccessEvent[];
  readonly #eventsByHash: Map<string, AccessEvent[]>;

  constructor(events: AccessEvent[]) {
    this.events = events;
    this.#eventsByHash = Map.groupBy(events, ({ action, target }) => hashFields(action.split(".")[0], target));
  }

  getEvents(grantName: string): AccessEvent[] | undefined {
    return this.#eventsByHash.get(grantName.slice(1));
  }

  /** Returns the time of the last row of an `action` that has no target, or "" if there is none. */
  getLastTime(action: string): string {
    return this.events.find((event) => event.action === action && event.target === null)?.at ?? "";
  }
}

const hashFields = (...fields: unknown[]): string => sha256Hex(JSON.stringify(fields)).slice(0, 20);

const formatRuleName = (path: string | null): string => `f${hashFields("folder", path)}`;

/** The first release redacted these rows too, so a detail with a redacted value counts as a match. */
const matchesEvent = (event: AccessEvent, action: string, expected: object): boolean =>
  event.action === action && (event.detail === JSON.stringify(expected) || Boolean(event.detail?.includes(REDACTED)));

function describeToken(token: LiveToken, history: AccessHistory, expiredBefore: string): Grant {
  const { id, subject, role, expiresAt } = token;
  const name = `t${hashFields("token", id)}`;
  const events = history.getEvents(name);
  const created = events?.find((event) => matchesEvent(event, "token.create", { subject, role, expiresAt }));
  const isRevoked =
    events?.some(({ action }) => action === "token.revoke") ||
    history.getLastTime("token.revoke_all") > (created?.at ?? "");
  return {
    name,
    state: hashFields(token.hash, subject, role, expiresAt),
    isRecorded: isRevoked ? false : events ? created !== undefined : null,
    mayPredate: token.createdAt < expiredBefore,
    // The witness has no API_SECRET, so it cannot tell whether the API Worker accepts the token.
    message: `${formatTokenFindingPrefix(id)}is stored unrevoked, with the role ${quoteText(role)}, and no audit row accounts for that.`,
  };
}

function describeRule({ path, posture, readers }: StoredRule, history: AccessHistory, expiredBefore: string): Grant {
  const name = formatRuleName(path);
  const expected = { posture, readers: tryOrNull(() => JSON.parse(readers)) };
  return {
    name,
    state: hashFields(posture, readers),
    isRecorded: history.getEvents(name)?.some((event) => matchesEvent(event, "folder.set", expected)) ?? null,
    mayPredate: expiredBefore !== "",
    message: `The rule of ${quoteText(path)} is ${quoteText(posture)}, and no audit row accounts for that or for its readers.`,
  };
}

/** Returns the grants' states for the next report, and the grants that nothing accounts for. */
function reconcileGrants(
  current: Grant[],
  previous: AccessState | null,
): { grants: AccessState["grants"]; unaccounted: Discrepancy[] } {
  const grants: AccessState["grants"] = {};
  const unaccounted: Discrepancy[] = [];
  for (const grant of current) {
    const previousState = previous?.grants[grant.name];
    // No audit row has a token's hash, so a replaced hash shows only against the previous state.
    const isReplaced = grant.name.startsWith("t") && previousState !== undefined && previousState !== grant.state;
    if (!isReplaced && (grant.isRecorded ?? (previousState === grant.state || grant.mayPredate))) {
      grants[grant.name] = grant.state;
      continue;
    }
    unaccounted.push(grant);
    if (previousState !== undefined) grants[grant.name] = grant.isRecorded === false ? "" : previousState;
  }
  return { grants, unaccounted };
}

/** Removing a rule can open its folder, so a rule that is missing with no `folder.remove` row is a finding too. */
function findRemovedRules(current: Grant[], history: AccessHistory, previous: AccessState | null): Discrepancy[] {
  // An imported log brings rows about rules that never existed here.
  const importedAt = previous ? "" : history.getLastTime("audit.import");
  const setEvents = history.events.filter(
    ({ action, at, detail }) =>
      action === "folder.set" && at > importedAt && tryOrNull(() => JSON.parse(detail ?? "").posture),
  );
  const pathsByName = new Map(setEvents.map(({ target }) => [formatRuleName(target), target]));
  const expectedNames = new Set([...Object.keys(previous?.grants ?? {}), ...pathsByName.keys()]);
  return [...expectedNames.difference(new Set(current.map(({ name }) => name)))].flatMap((name) => {
    if (!name.startsWith("f") || history.getEvents(name)?.some(({ action }) => action === "folder.remove")) return [];
    const path = pathsByName.get(name);
    const subject = path
      ? `The rule of ${quoteText(path)}`
      : "A folder rule, which `log --action folder.set` has and `folder list` lacks,";
    return { name, state: "", message: `${subject} was removed with no audit row.` };
  });
}

function createAccessFindings(discrepancies: Discrepancy[]): Finding[] {
  const createAccessFinding = (group: Discrepancy[], message: string): Finding =>
    createFinding({
      kind: "access",
      day: null,
      message,
      evidence: group.map(({ name, state }) => `${name} ${state}`).join(),
    });
  const findings = discrepancies
    .slice(0, MAX_SINGLE_FINDINGS)
    .map((single) => createAccessFinding([single], single.message));
  const rest = discrepancies.slice(MAX_SINGLE_FINDINGS);
  const message = `${formatQuantity(rest.length, "further token or rule")} changed with no audit row.`;
  return rest.length > 0 ? [...findings, createAccessFinding(rest, message)] : findings;
}
