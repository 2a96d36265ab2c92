import * as fc from "fast-check";

// Generators of folder rules and rows, and the reference access rule for the member "ada".

export const FOLDERS = ["hr", "hr/pay", "hr/pay/2024", "hr/leave", "hr-old", "hr0", "HR", "h_", "é😀", "é😀/x"];
export const TIMES = ["10T00:00:00.000", "10T12:00:00.000", "10T12:00:00.001", "11T00:00:00.000"].map(
  (end) => `2024-03-${end}Z`,
);

/** A reference implementation of the access rule, as the docs specify it. */
export function isVisibleToMember(rules, { folder, actor }) {
  if (folder === null) return actor === "ada";
  const onPath = rules.filter(({ path }) => folder === path || folder.startsWith(`${path}/`));
  const allowsMember = ({ posture, readers }) =>
    posture === "open" || (posture === "sealed" && readers.includes("ada"));
  return onPath.length > 0 && onPath.every(allowsMember);
}

export const anyRules = fc.uniqueArray(
  fc.record({
    path: fc.constantFrom(...FOLDERS),
    posture: fc.constantFrom("open", "open", "sealed", "private"),
    readers: fc.subarray(["ada", "Ada", "adam"]),
  }),
  { selector: ({ path }) => path, minLength: 2, maxLength: 7 },
);
export const anyRow = fc.record({
  at: fc.constantFrom(...TIMES, "2020-01-01T00:00:00.000Z", "2999-01-01T00:00:00.000Z", "no time"),
  actor: fc.constantFrom("ada", "Ada", "bob", "[redacted]"),
  folder: fc.constantFrom(null, ...FOLDERS),
  detail: fc.constantFrom(null, '{"n":1}', "{broken"),
});

export const setRules = (log, rules) =>
  log.runSql(
    `DELETE FROM audit_folders; INSERT INTO audit_folders (path, posture, readers)
     SELECT value ->> 'path', value ->> 'posture', value -> 'readers' FROM json_each(?)`,
    JSON.stringify(rules),
  );
