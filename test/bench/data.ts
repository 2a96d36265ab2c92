import { getRelativeDay } from "../harness/days.ts";

/** The newest day of every shape: long enough ago that its seal is due at any hour. */
export const LAST_DAY = getRelativeDay(-2);

/** Each other shape overrides some of these defaults. */
export const DEFAULT_SHAPE = { rows: 100_000, days: 1, actors: 50, folders: 20, detailBytes: 0 };

const ROWS_PER_STATEMENT = 50_000;
/** Its first group is sequential, which fills the id index much faster and affects no read. */
const UUID =
  "lower(printf('%08x', i) || '-' || hex(randomblob(2)) || '-4' || substr(hex(randomblob(2)), 2) || '-' || hex(randomblob(2)) || '-' || hex(randomblob(6)))";

/** Inserts rows with lines of about 215 bytes, and a rule for every folder, alternately open and private. */
export async function seedLog(log, { rows, days, actors, folders, detailBytes }) {
  const padding = detailBytes > 0 ? `,"text":"' || printf('%.*c', ${detailBytes - 100}, 'x') || '"` : "";
  for (let start = 0; start < rows; start += ROWS_PER_STATEMENT) {
    await log.runSql(
      `WITH RECURSIVE n(i) AS (SELECT ${start} UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${Math.min(rows, start + ROWS_PER_STATEMENT)})
       INSERT INTO audit_log SELECT 'aud_' || ${UUID},
         strftime('%Y-%m-%dT%H:%M:%fZ', '${getRelativeDay(-1 - days)}', (i * ${(days * 86_400 - 1) / rows}) || ' seconds'),
         'user-' || (abs(random()) % ${actors}), 'note.update', 'teams/t' || (abs(random()) % ${folders}), 'note-' || i, NULL, NULL,
         '{"ip":"10.0.' || (i % 250) || '.7","bytes":' || i || ',"agent":"curl/8.1","ok":true${padding}}'
       FROM n`,
    );
  }
  await log.runSql(
    `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${folders})
     INSERT INTO audit_folders (path, posture) SELECT 'teams/t' || i, iif(i % 2, 'private', 'open') FROM n;
     INSERT INTO audit_log (id, at, actor, action, target, detail)
       SELECT path, strftime('%Y-%m-%dT%H:%M:%fZ'), 'owner', 'folder.set', path, json_object('posture', posture, 'readers', json(readers))
       FROM audit_folders;
     CREATE TABLE notes (version INTEGER); INSERT INTO notes VALUES (0)`,
  );
}

export const createEvents = (count) =>
  Array.from({ length: count }, (_, index) => ({
    actor: `user-${index % 50}`,
    action: "note.update",
    folder: `teams/t${index % 20}`,
    target: `note-${index}`,
    detail: { ip: `10.0.${index % 250}.7`, bytes: index, agent: "curl/8.1", ok: true },
  }));
