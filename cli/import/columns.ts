import { isDeepStrictEqual } from "node:util";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import { quoteText } from "../../workers/contract/errors.ts";
import { parseJson } from "../../workers/contract/json.ts";
import { type AuditRow, AuditRowSchema } from "../../workers/contract/reads.ts";
import { CliError } from "../errors.ts";
import { type Columns, InputError } from "./source.ts";

export type Field = keyof AuditRow;

/** In the order of a canonical line. */
export const FIELDS = Object.keys(AuditRowSchema.shape) as Field[];

/** Normalizes `name`, so that `Occurred At`, `occurred_at` and `occurredAt` are equal. */
export const normalizeName = (name: string): string => name.toLowerCase().replace(/[\s_-]/g, "");

const findField = (name: string): Field | undefined =>
  FIELDS.find((field) => normalizeName(field) === normalizeName(name));
const hasValue = (value: unknown): boolean => value !== undefined && value !== null && value !== "";
const isNested = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !JSON.isRawJSON(value);

/** Parses the `field=…` pairs of an option that may be repeated or comma-separated. */
function parsePairs(option: string, input: string[], example: string): [Field, string][] {
  return input
    .flatMap((text) => text.split(/,(?=[^,=]+=)/))
    .map((pair) => {
      const [, name = "", value = ""] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
      const field = findField(name);
      if (field) return [field, value.trim()];
      throw new CliError(`${option} takes ${example}, not ${quoteText(pair)}. The fields are ${FIELDS.join(", ")}.`);
    });
}

export interface MappedRow {
  fields: Partial<Record<Field, unknown>>;
  /** The columns that have a value and map to no field. A JSON null is a value. */
  extras: [name: string, value: unknown][];
  isCanonical: boolean;
}

/** The location of a field's value: a column index, and the path segments inside it if it contains JSON. */
type Location = { field: Field; path: string; index: number; segments: string[] };

/** Maps each field to the first of its `--map` columns that has a value, or to the column of the same name. */
export class ColumnMap {
  readonly #mapped: [Field, string][];
  readonly #defaults: [Field, string][];
  readonly #foundPaths = new Set<string>();
  #names: string[] = [];
  #locations: Location[] = [];

  constructor(map: string[] = [], defaults: string[] = []) {
    this.#mapped = parsePairs("--map", map, "field=column, such as actor=user");
    this.#defaults = parsePairs("--default", defaults, "field=value, such as actor=system");
  }

  /** Returns how many of `fields` have a column in `names`. */
  countFields(names: string[], fields: Field[] = FIELDS): number {
    const normalizedNames = names.map(normalizeName);
    return fields.filter((field) =>
      this.#getPaths(field).some((path) => findLocations(normalizedNames, field, path).length > 0),
    ).length;
  }

  /** Whether one of `names` is the column of the actor, the action or a time. */
  hasRequiredField(names: string[]): boolean {
    return this.countFields(names, ["actor", "action", "at", "occurredAt"]) > 0;
  }

  mapRow([names, values]: Columns): MappedRow {
    if (!isDeepStrictEqual(names, this.#names)) this.#resolveLocations(names);
    const fields: MappedRow["fields"] = {};
    const unmapped = [...values];
    for (const { field, path, index, segments } of this.#locations) {
      const value = segments.reduce(getChild, values[index] ?? null);
      if (value !== undefined) this.#foundPaths.add(path);
      if (hasValue(fields[field])) continue;
      if (field !== "detail" && isNested(value)) {
        // Google's `id` is an object that contains the time. A column that a --map path enters is not the field of its
        // name.
        if (
          segments.length === 0 &&
          this.#locations.some((other) => other.index === index && other.segments.length > 0)
        )
          continue;
        throw createNotTextError(field, path, value);
      }
      fields[field] = value;
      if (segments.length === 0) unmapped[index] = undefined;
    }
    for (const [field, value] of this.#defaults)
      if (!hasValue(fields[field]) && !(field === "at" && hasValue(fields.occurredAt))) fields[field] = value;
    const extras: MappedRow["extras"] = [];
    for (const [index, value] of unmapped.entries())
      if (value !== undefined && !(value === null && names === FIELDS))
        extras.push([(names[index] as string).trim(), value]);
    return { fields, extras, isCanonical: names === FIELDS };
  }

  /**
   * Returns the `--map` columns that no row had. Throws if all of a field's columns are missing, which suggests a typo.
   */
  findMissingColumns(): string[] {
    const missing = this.#mapped.filter(([, path]) => path !== "" && !this.#foundPaths.has(path));
    const [field, path = ""] =
      missing.find(([field]) => !this.#getPaths(field).some((path) => this.#foundPaths.has(path))) ?? [];
    if (field)
      throw new InputError(
        `No row has the column ${quoteText(path)} that --map gives for ${field}. Check its spelling.`,
      );
    return missing.map(([, path]) => path);
  }

  #getPaths(field: Field): string[] {
    const paths = this.#mapped.filter(([mapped]) => mapped === field).map(([, path]) => path);
    return paths.length > 0 ? paths : [field];
  }

  #resolveLocations(names: string[]): void {
    const normalizedNames = names.map(normalizeName);
    const findUniqueLocation = (field: Field, path: string): Location[] => {
      const locations = findLocations(normalizedNames, field, path);
      if (locations.length < 2) return locations;
      throw new InputError(`Two columns are named ${quoteText(path)}, so either could be ${field}. Rename one.`);
    };
    const mapped = this.#mapped.flatMap(([field, path]) => findUniqueLocation(field, path));
    const byName = FIELDS.filter((field) => !this.#mapped.some(([other]) => other === field))
      .flatMap((field) => findUniqueLocation(field, field))
      .filter(({ index }) => !mapped.some((location) => location.index === index && location.segments.length === 0));
    [this.#locations, this.#names] = [[...mapped, ...byName], names];
  }
}

/** Finds the columns whose name is the longest prefix of `path`, since a name may itself contain dots. */
function findLocations(
  normalizedNames: string[],
  field: Field,
  path: string,
  segments: string[] = [],
  column = path,
): Location[] {
  const expectedName = normalizeName(column);
  const indexes = [...normalizedNames.keys()].filter(
    (index) => expectedName !== "" && normalizedNames[index] === expectedName,
  );
  const [, outer, name, position] = (indexes.length === 0 && /^(.+)(?:\.([^.[]+)|\[(\d+)\])$/.exec(column)) || [];
  if (outer === undefined) return indexes.map((index) => ({ field, path, index, segments }));
  return findLocations(normalizedNames, field, path, [(name ?? position) as string, ...segments], outer);
}

function getChild(input: unknown, segment: string): unknown {
  const isJsonText = typeof input === "string" && /^\s*(?:\{|\[\s*["[{\d])/.test(input);
  const value = isJsonText ? tryOrNull(() => parseJson(input)) : input;
  if (isJsonText && value === null)
    throw new InputError(
      `The cell where --map looks for ${quoteText(segment)} is not valid JSON. It may be truncated.`,
    );
  return isNested(value) && Object.prototype.propertyIsEnumerable.call(value, segment) ? value[segment] : undefined;
}

function createNotTextError(field: Field, path: string, value: unknown): InputError {
  let example = path;
  for (let inner = value, depth = 0; isNested(inner) && depth < 4; inner = Object.values(inner)[0], depth++)
    example += `.${Object.keys(inner)[0]?.slice(0, 40) ?? "NAME"}`;
  return new InputError(
    `${field} must be text, and is ${Array.isArray(value) ? "a list" : "an object"}. Select a value in it, as in --map ${field}=${example}, or keep it in detail with --map ${field}=`,
  );
}

/** A row's fields as they are sent, without its id. */
export type RowBody = Partial<Record<Exclude<Field, "id">, string | undefined>>;
