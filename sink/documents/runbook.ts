import { DAILY_RUN_TIME } from "./schedule.ts";

// What each state means and what to do about it. The command and the console show these words, and a
// test compares the tables of OPERATIONS.md with them. Backticks mark code.

export interface Advice {
  meaning: string;
  step: string;
}

export const VERDICTS = {
  intact: { meaning: "The signature, the link to the day before and every row match.", step: "Nothing to do." },
  expired: {
    meaning: "Retention may have removed the rows. The seal holds, and any rows that remain match it.",
    step: "To check the rows, run `signpost-audit verify --from DIR` on a mirror that has them.",
  },
  pending: {
    meaning: "The day is not sealed yet. The rows that its checkpoints cover match them.",
    step: `Wait for the run at ${DAILY_RUN_TIME} after the day ends.`,
  },
  unchecked: {
    meaning: "The seal holds, but the rows were not compared with it.",
    step: "Run `signpost-audit verify` where the rows are at hand.",
  },
  tampered: {
    meaning: "The rows differ from what was witnessed, or what witnessed them was interfered with.",
    step: "Export the day as evidence, then work through its findings.",
  },
  missing: {
    meaning: "The day's seal is due and is not in the sink.",
    step: "If it was never made, run `signpost-audit doctor`. If it was deleted, put it back from a mirror: no day is sealed twice.",
  },
  broken: {
    meaning: "The seal has a bad signature, link or form, or differs from the mirror's.",
    step: "Check that you pinned the current key, then put the true seal back from a mirror. If the false one is validly signed, run `signpost-audit witness rotate`.",
  },
} satisfies Record<string, Advice>;

const REPAIR = "`signpost-audit repair`";

export const FINDINGS = {
  altered: { title: "Rows altered", meaning: "A witnessed row has changed.", step: `Put it back with ${REPAIR}.` },
  deleted: { title: "Rows deleted", meaning: "A witnessed row is gone.", step: `Put it back with ${REPAIR}.` },
  inserted: {
    title: "Rows inserted",
    meaning: "A row was backdated into a period that was already witnessed.",
    step: `Do not believe it. Take it out with ${REPAIR}.`,
  },
  moved: {
    title: "Rows moved",
    meaning: "A witnessed row now has another time.",
    step: `Move it back with ${REPAIR}.`,
  },
  flooded: {
    title: "Day flooded with rows",
    meaning:
      "Too many rows were inserted to compare them all. It may hide another change, so it cannot be acknowledged.",
    step: `Take them out with ${REPAIR}, and verify again.`,
  },
  unnamed: {
    title: "Rows changed, but not named",
    meaning: "The rows differ, and both their fingerprints and their copy are lost.",
    step: "Put the day's fingerprints back in the sink from a mirror, and verify again. Failing that, acknowledge it.",
  },
  unproven: {
    title: "Checkpoints lost",
    meaning: "A period's checkpoints are gone, or its rows changed and their copy is gone. It is sealed as it stands.",
    step: "Doubt that period's rows, find who can write to the copies bucket, and acknowledge it.",
  },
  malformed: {
    title: "Malformed rows",
    meaning: "Plain SQL wrote a bad row, which was then sealed.",
    step: "Move that code to `prepareAuditRow`, and acknowledge it. Editing the row would add a finding.",
  },
  missing: { title: "Seal missing", ...VERDICTS.missing },
  broken: { title: "Seal broken", ...VERDICTS.broken },
  future: {
    title: "Rows dated in the future",
    meaning: "A row is dated ahead, or its time is no time.",
    step: "Run `signpost-audit repair`, in case a witnessed row was moved there. Otherwise keep a copy, and delete it by SQL before its time comes.",
  },
  schema: {
    title: "The log's tables were changed",
    meaning: "One of our tables or indexes changed, or a trigger names one of our tables.",
    step: "Undo it, and doubt the rows written since: a trigger can drop or rewrite them before they are witnessed.",
  },
  access: {
    title: "Access changed off the record",
    meaning:
      "A token or a folder rule was changed with no audit row to say so. Such a token is rejected if `signpost-audit token list` shows it as not authenticated.",
    step: "Revoke the token with `signpost-audit token revoke ID`, or set the folder's rule to what it should be. The next hourly run closes the finding.",
  },
  foreign: {
    title: "Foreign objects",
    meaning: "A bucket holds an object that the witness did not write.",
    step: "If you rotated the key, pin the new one. Otherwise find who can write to the bucket, and remove the object or acknowledge it.",
  },
  unstamped: {
    title: "No outside timestamp",
    meaning: "No valid timestamp shows that the day's seal existed within 48 hours of the day's end.",
    step: "If timestamps were on by then, and you gave the authority's own root, treat the day as rewritten.",
  },
  "report-missing": {
    title: "Run reports missing",
    meaning: "A run's report is gone from the sink.",
    step: "Put it back from `spares/` or from a mirror, and find who lifted the bucket's lock.",
  },
  "object-missing": {
    title: "Objects missing from the sink",
    meaning: "Fingerprints or amendments are gone or edited, and the witness has not made them again.",
    step: "Put them back from a mirror, and find who lifted the bucket's lock.",
  },
} satisfies Record<string, Advice & { title: string }>;

const DOCTOR = "Run `signpost-audit doctor`, and read the witness's log.";

/** The witness's reasons to alert. A post leaves the account, so it gives only the meaning: no counts, no names. */
export const ALERTS = {
  findings: {
    meaning: "The log or its seals differ from what was witnessed.",
    step: "Repair each finding, or acknowledge it.",
  },
  restore: {
    meaning: "It looks like a database restore, so revoked tokens and old folder rules may be back.",
    step: `Revoke and set those again, then put the lost rows back with ${REPAIR}.`,
  },
  unattributed: {
    meaning: "Newly sealed rows have no actor.",
    step: "Filter the log by the actor `[redacted]`, and fix the code that writes those rows.",
  },
  late: {
    meaning: "A day was sealed late.",
    step: "Find why the runs failed. If they did not, the day was sealed twice: compare it with a mirror.",
  },
  overdue: {
    meaning: "Sealing is behind.",
    step: `A backlog clears by itself, oldest day first. Otherwise: ${DOCTOR}`,
  },
  stalled: { meaning: "Checkpoints have stopped, so new rows are not being witnessed.", step: DOCTOR },
  unchecked: {
    meaning: "Some sealed days have gone two days without a check.",
    step: "Run `signpost-audit verify`, and raise or remove `WITNESS_QUERY_BUDGET`.",
  },
  unreported: {
    meaning: "An earlier run left no report.",
    step: "Look in the witness's log for a run that stopped early. If there is none, compare the sink with a mirror.",
  },
  remade: {
    meaning: "Fingerprints were gone from the sink, and have been made again.",
    step: "Find who lifted the bucket's lock.",
  },
  unstamped: {
    meaning: "A seal has gone a day without an outside timestamp.",
    step: "Check that the authority in `WITNESS_TIMESTAMP_URL` answers. Each hourly run tries again.",
  },
  retention: {
    meaning: "A new or shorter retention was set, and starts deleting rows in a week.",
    step: "If that is not meant, remove `AUDIT_RETENTION_DAYS`. If it is, mirror the rows that you must keep.",
  },
  error: { meaning: "The run met an error.", step: `${DOCTOR} The next hourly run tries again.` },
} satisfies Record<string, Advice>;

export type FindingKind = keyof typeof FINDINGS;
export type AlertCode = keyof typeof ALERTS;

export const FINDING_KINDS = Object.keys(FINDINGS) as FindingKind[];
export const ALERT_CODES = Object.keys(ALERTS) as AlertCode[];

/** The next step for each reason that a verdict can give. */
export const NEXT_STEPS = {
  ...(Object.fromEntries(ALERT_CODES.map((code) => [code, ALERTS[code].step])) as Record<AlertCode, string>),
  "not-started": "Import any history first, then run `signpost-audit witness start`.",
  settings: "Correct the setting on the witness Worker, then check it with `signpost-audit doctor`.",
  undelivered: "Correct the URL, or its receiver. Each hourly run posts again until one gets through.",
  "wrong-key": "Pin the witness's current public key, from your own records.",
  unfinished: "Wait for the hourly runs, which resume it, or run `signpost-audit verify`.",
  stopped: "Mend what the message names, and check again.",
  "rows-absent": VERDICTS.unchecked.step,
  "nothing-checked": "Choose a period that has been witnessed.",
  "mirror-damaged": "Put the files back from a backup of the mirror, or from the sink.",
};
export type ReasonCode = keyof typeof NEXT_STEPS;
