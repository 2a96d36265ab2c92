import { quoteText } from "../../workers/contract/errors.ts";
import type { ColumnMap } from "./columns.ts";
import { InputError } from "./source.ts";

// An envelope is a JSON object, such as an API response, whose rows are in an array inside it.

/** A string, with the colon that makes it a key, or a bracket. */
const KEY_OR_BRACKET = /"([^"\\]*(?:\\.[^"\\]*)*)(?:"(\s*:)?|\\?$)|[[\]{}]/g;
const CONVENTIONAL_ARRAY_NAME = /(?:entries|values?|records|items|data|results?|events|logs|rows)$/i;

/** Matches the brackets that enclose an item of an envelope's array. */
export const ENVELOPE_ARRAY = /^\{+\[$/;

/**
 * Whether the objects at the start of `head` are envelopes: none has a key for a required field, and their arrays'
 * items do. Without a `--map`, the items may have none either, so a single object also counts by its array's name.
 */
export function isEnvelope(head: string, columns: ColumnMap): boolean {
  const [outerKeys, itemKeys] = [new Set<string>(), new Set<string>()];
  let [brackets, lastKey, objectCount, hasConventionalArray] = ["", "", 0, false];
  for (const [token, key = "", colon] of head.matchAll(KEY_OR_BRACKET)) {
    if (colon) {
      lastKey = key;
      if (brackets === "{") outerKeys.add(key);
      else if (/^\{{1,32}\[\{$/.test(brackets)) itemKeys.add(key);
    } else if (token === "]" || token === "}") brackets = brackets.slice(0, -1);
    else if (token === "[" || token === "{") {
      if (brackets === "") objectCount++;
      brackets += token;
      hasConventionalArray ||= token === "[" && ENVELOPE_ARRAY.test(brackets) && CONVENTIONAL_ARRAY_NAME.test(lastKey);
    }
  }
  if (columns.hasRequiredField([...outerKeys])) return false;
  return columns.hasRequiredField([...itemKeys]) || (objectCount === 1 && hasConventionalArray);
}

/** Decides which array of an envelope has the rows: the one at `--array`, or else the only one with objects. */
export class ArraySelector {
  readonly #requestedPath: string | undefined;
  readonly #objectArrayPaths = new Set<string>();
  /** For each array, the line of its first item that is not an object. */
  readonly #nonObjectLines = new Map<string, number>();

  constructor(requestedPath?: string) {
    this.#requestedPath = requestedPath;
  }

  /** True once the file is known to be ambiguous. It is still read to its end, so that the error names every array. */
  get isAmbiguous(): boolean {
    return this.#requestedPath === undefined && this.#objectArrayPaths.size > 1;
  }

  /** Records an item of the array at the dotted `path`, and returns whether it is a row. */
  addItem(path: string, isObject: boolean, line: number): boolean {
    if (isObject) this.#objectArrayPaths.add(path);
    else this.#nonObjectLines.getOrInsert(path, line);
    return isObject && path === (this.#requestedPath ?? path);
  }

  /** Throws unless exactly one array was selected. Returns the line of its first item that is not an object, if any. */
  finish(): number | undefined {
    const paths = [...this.#objectArrayPaths];
    const choices = paths.slice(0, 20).map(quoteText).join(", ");
    if (this.isAmbiguous)
      throw new InputError(`The JSON has several arrays of objects: ${choices}. Select the rows with --array PATH.`);
    if (this.#requestedPath !== undefined && paths.length > 0 && !paths.includes(this.#requestedPath))
      throw new InputError(
        `--array ${quoteText(this.#requestedPath)} matches no array of objects. The file has ${choices}.`,
      );
    const selectedPath = this.#requestedPath ?? paths[0];
    return selectedPath === undefined ? undefined : this.#nonObjectLines.get(selectedPath);
  }
}
