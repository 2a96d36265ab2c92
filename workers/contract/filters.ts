import * as z from "zod/mini";
import { FolderPath, Name, Text } from "./fields.ts";
import { FILTER_MAX_DETAILS, FILTER_MAX_VALUES } from "./limits.ts";

// The filter parameters of all reads. Validated filters are plain JSON, and validating them again changes nothing.

/** The filters that name one column. */
export const COLUMN_FILTERS = ["id", "actor", "action", "folder", "target", "via"] as const;
export type Filter = (typeof COLUMN_FILTERS)[number];

/** The only parameters that may be given more than once. */
export const REPEATABLE: readonly string[] = ["actor", "action", "target"];

const DETAIL_PREFIX = "detail.";

const AnyOf = z
  .union(
    [
      Text,
      z
        .array(Text)
        .check(
          z.minLength(1, "must not be an empty list; leave it out to match every row"),
          z.maxLength(FILTER_MAX_VALUES, `takes at most ${FILTER_MAX_VALUES} values`),
        ),
    ],
    { error: ({ input, errors }) => errors[Number(Array.isArray(input))]?.[0]?.message },
  )
  .check(z.meta({ description: "An exact match. Repeat it for any of several." }));

const FILTER_SHAPE = {
  id: z.optional(Text),
  actor: z.optional(AnyOf),
  action: z.optional(AnyOf),
  folder: z.optional(FolderPath).check(z.meta({ description: "The folder and its subfolders." })),
  target: z.optional(AnyOf),
  via: z.optional(Text),
  actionPrefix: z.optional(Name).check(z.meta({ description: "The start of the action, such as `auth.`." })),
  search: z
    .optional(Name)
    .check(z.meta({ description: "Text in the actor, action, target or detail, in any letter case." })),
  mentions: z
    .optional(Name.check(z.refine((text) => /[\p{L}\p{N}]/u.test(text), "must have a letter or a digit")))
    .check(z.meta({ description: "A whole identifier, such as an email address, in any field but the times." })),
};

const DetailValue = z.pipe(
  z.transform((value): unknown => (["number", "bigint", "boolean"].includes(typeof value) ? String(value) : value)),
  z.optional(Text),
);

type DetailFilters<Value> = { [Path in `detail.${string}`]?: Value | undefined };
type Parameters<Shape extends z.core.$ZodShape> = z.ZodMiniObject<Shape & typeof FILTER_SHAPE, z.core.$strict> & {
  _zod: { output: DetailFilters<string>; input: DetailFilters<string | number | bigint | boolean> };
};

/** Returns a strict schema with the filters and the parameters in `shape`. */
export function withFilters<Shape extends z.core.$ZodShape>(shape: Shape): Parameters<Shape> {
  const fullShape = { ...shape, ...FILTER_SHAPE };
  const schema = z.catchall(z.object(fullShape), DetailValue).check(
    z.superRefine((query, context) => checkUnlistedNames(Object.keys(query), fullShape, context), {
      // Runs even if a value is invalid, since a misspelt name is the more useful error.
      when: ({ value }) => typeof value === "object" && value !== null,
    }),
  );
  return schema as never;
}

function checkUnlistedNames(names: string[], fullShape: object, context: z.core.$RefinementCtx): void {
  for (const [index, name] of names.filter((name) => !Object.hasOwn(fullShape, name)).entries()) {
    const reject = (message: string): void => context.addIssue({ code: "custom", path: [name.slice(0, 80)], message });
    if (!name.startsWith(DETAIL_PREFIX)) context.addIssue({ code: "unrecognized_keys", keys: [name] });
    else if (index >= FILTER_MAX_DETAILS) reject(`exceeds the limit of at most ${FILTER_MAX_DETAILS} detail filters`);
    else if (!Text.safeParse(name).success) reject("must be a name of at most 512 bytes of UTF-8");
    else if (parseDetailPath(name).includes(""))
      reject("must be a path such as detail.request.id, with no empty segment");
  }
}

export const FiltersSchema = withFilters({});
export type CheckedFilters = z.output<typeof FiltersSchema>;
export type Filters = z.input<typeof FiltersSchema>;

/** Splits the path of a `detail.<path>` filter at its dots. A literal dot is escaped as `\.`. */
const parseDetailPath = (name: string): string[] =>
  name
    .slice(DETAIL_PREFIX.length)
    .split(/(?<!\\)\./)
    .map((step) => step.replaceAll("\\.", "."));

/** Returns the filter parameters of `query`, sorted by name. */
export const listFilters = (query: CheckedFilters): [name: string, value: string | string[]][] =>
  Object.entries(query)
    .filter(([name]) => Object.hasOwn(FILTER_SHAPE, name) || name.startsWith(DETAIL_PREFIX))
    .filter((entry): entry is [string, string | string[]] => entry[1] !== undefined)
    .sort(([left], [right]) => (left < right ? -1 : 1));

export const listDetailFilters = (query: CheckedFilters): { steps: string[]; value: string }[] =>
  listFilters(query)
    .filter(([name]) => name.startsWith(DETAIL_PREFIX))
    .map(([name, value]) => ({ steps: parseDetailPath(name), value: value as string }));

/** Returns the distinct values of a repeatable filter, or none if it is undefined. */
export const listFilterValues = (filter: string | string[] | undefined): string[] => [
  ...new Set([filter ?? []].flat()),
];
