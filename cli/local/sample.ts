import { addDays, type Day, formatDay, formatTime, HOUR_MS, listDays } from "../../sink/encoding/days.ts";
import { sha256Hex } from "../../sink/encoding/hash.ts";
import type { AuditClient, ImportRow, NewFolderRule, NewToken } from "../../workers/client/client.ts";
import type { Secrets } from "../instance/state.ts";

// Sample data: three weeks of events from a small company's document store.

const DAY_COUNT = 21;
const MEMBER = "engineer-1";

const RULES: NewFolderRule[] = [
  { path: "handbook", posture: "open" },
  { path: "engineering", posture: "open" },
  { path: "engineering/incidents", posture: "sealed", readers: [MEMBER, "admin-1"] },
  { path: "finance", posture: "sealed", readers: ["accountant-1"] },
  { path: "hr", posture: "private" },
];

const TOKENS: NewToken[] = [
  { role: "auditor", subject: "mirror-job" },
  { role: "member", subject: MEMBER },
  { role: "writer", subject: "docs-app" },
];

const ENGINEERS = [MEMBER, "engineer-2", "engineer-3"];
const STAFF = [...ENGINEERS, "accountant-1", "recruiter-1", "admin-1"];

const FOLDERS = [
  { folder: "handbook", actors: STAFF, documents: ["onboarding.md", "expenses.md", "time-off.md"] },
  { folder: "engineering/designs", actors: ENGINEERS, documents: ["search.md", "billing-v2.md", "rate-limits.md"] },
  { folder: "engineering/runbooks", actors: ENGINEERS, documents: ["failover.md", "release.md"] },
  { folder: "engineering/incidents", actors: [MEMBER, "admin-1"], documents: ["slow-uploads.md", "expired-cert.md"] },
  { folder: "finance/invoices", actors: ["accountant-1"], documents: ["inv-1041.pdf", "inv-1042.pdf", "ledger.xlsx"] },
  { folder: "hr/payroll", actors: ["recruiter-1", "admin-1"], documents: ["salary-bands.xlsx", "offer-letter.docx"] },
];

/** Imports the history, and returns a token for each role. A second call adds no row twice. */
export async function loadSample(owner: AuditClient): Promise<Secrets["sampleTokens"]> {
  const now = Date.now();
  const rows = listDays(addDays(formatDay(now), -DAY_COUNT), formatDay(now)).flatMap(generateDayRows);
  await owner.importRows(rows.filter(({ at }) => at < formatTime(now)));
  for (const rule of RULES) await owner.putFolder(rule);
  return Promise.all(TOKENS.map(async (token) => ({ ...token, token: (await owner.createToken(token)).token })));
}

/** A deterministic generator, so that a day always gets the same rows. */
class SeededRandom {
  readonly #seed: string;
  #counter = 0;

  constructor(seed: string) {
    this.#seed = seed;
  }

  nextHex(): string {
    return sha256Hex(`${this.#seed} ${this.#counter++}`);
  }

  nextInteger(limit: number): number {
    return Number.parseInt(this.nextHex().slice(0, 12), 16) % limit;
  }

  pick<T>(choices: T[]): T {
    return choices[this.nextInteger(choices.length)] as T;
  }
}

type Event = Omit<ImportRow, "at">;

function generateDayRows(day: Day): ImportRow[] {
  const random = new SeededRandom(day);
  const createRow = (fromHour: number, hours: number, event: Event): ImportRow => ({
    id: random.nextHex().replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "aud_$1-$2-4$3-8$4-$5"),
    at: formatTime(Date.parse(day) + fromHour * HOUR_MS + random.nextInteger(hours * HOUR_MS)),
    ...event,
  });
  const isWeekend = new Date(day).getUTCDay() % 6 === 0;
  const eventCount = isWeekend ? 2 + random.nextInteger(5) : 25 + random.nextInteger(25);
  const backup = { actor: "backup-job", action: "backup.complete", detail: { files: 1200 + random.nextInteger(40) } };
  const generateEvent = (): Event =>
    random.nextInteger(5) === 0 ? generateSignIn(random) : generateDocumentEvent(random);
  return [createRow(1, 1, backup), ...Array.from({ length: eventCount }, () => createRow(7, 12, generateEvent()))];
}

function generateSignIn(random: SeededRandom): Event {
  const action = random.nextInteger(8) === 0 ? "session.refuse" : "session.create";
  const detail = { method: random.pick(["passkey", "sso"]), address: `203.0.113.${10 + random.nextInteger(20)}` };
  return { actor: random.pick(STAFF), action, detail };
}

function generateDocumentEvent(random: SeededRandom): Event {
  const { folder, actors, documents } = random.pick(FOLDERS);
  const edit = {
    action: "document.update",
    detail: { linesAdded: 1 + random.nextInteger(40), linesRemoved: random.nextInteger(12) },
  };
  const view = { action: "document.view" };
  const share = {
    action: "document.share",
    detail: { with: random.pick(STAFF), access: random.pick(["view", "edit"]) },
  };
  const download = { action: "document.download", detail: { bytes: 4000 + random.nextInteger(900_000) } };
  const operation = random.pick<Pick<Event, "action" | "detail">>([view, view, view, edit, edit, share, download]);
  return { actor: random.pick(actors), folder, target: random.pick(documents), ...operation };
}
