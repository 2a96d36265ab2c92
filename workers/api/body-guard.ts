import { AuditError } from "../contract/errors.ts";
import { DETAIL_MAX_BYTES, DETAIL_MAX_DEPTH, FIELD_MAX_BYTES, POST_MAX_ROWS } from "../contract/limits.ts";

/** Exceeds the length of any valid object without its white space, even if every character is a \u escape. */
const OBJECT_MAX_LENGTH = 256 * 1024;
const NAME_MAX_LENGTH = 80;

/**
 * Scans a JSON body incrementally, and throws as soon as it exceeds a limit. Parsing it first would let a few megabytes
 * of brackets exhaust the Worker's memory. It does not check that the body is valid JSON.
 */
export class BodyGuard {
  #depth = 0;
  #isList = false;
  #isComplete = false;
  #isInString = false;
  #isEscaped = false;
  #isInName = false;
  #objectLength = 0;
  #name = "";
  #scannedLength = 0;

  /** If the body is a list, the offset of each comma that separates two rows. */
  readonly commaOffsets: number[] = [];

  scanChunk(text: string): void {
    for (let index = 0; index < text.length && !this.#isComplete; index++) {
      const char = text[index] as string;
      if (this.#isInString) this.#scanStringCharacter(char);
      else if (char > " ") this.#scanStructuralCharacter(char, this.#scannedLength + index);
      else continue;
      if (++this.#objectLength > OBJECT_MAX_LENGTH) {
        this.#rejectField(
          `is too large: detail may be at most ${DETAIL_MAX_BYTES} bytes, and other text ${FIELD_MAX_BYTES}`,
        );
      }
    }
    this.#scannedLength += text.length;
  }

  #scanStringCharacter(char: string): void {
    this.#isInString = this.#isEscaped || char !== '"';
    this.#isEscaped = !this.#isEscaped && char === "\\";
    if (this.#isInName && this.#isInString && this.#name.length < NAME_MAX_LENGTH) this.#name += char;
  }

  #scanStructuralCharacter(char: string, offset: number): void {
    if (this.#depth === 0) this.#isList = char === "[";
    if (char === "{" || char === "[") this.#depth++;
    else if (char === "}" || char === "]") this.#depth--;
    this.#isComplete = this.#depth <= 0;
    this.#isInString = char === '"';

    /** 0 among a row's top-level fields, and -1 between rows. */
    const level = this.#depth - (this.#isList ? 2 : 1);
    if (level > DETAIL_MAX_DEPTH) this.#rejectField(`must nest at most ${DETAIL_MAX_DEPTH} levels deep`);
    if (level === -1 && this.#isList && char === ",") this.#startNextRow(offset);
    if (level === 0 && char === ":") this.#isInName = false;
    if (level === 0 && (char === "{" || char === ",")) {
      this.#isInName = true;
      this.#name = "";
    }
  }

  #startNextRow(commaOffset: number): void {
    this.#objectLength = 0;
    if (this.commaOffsets.push(commaOffset) < POST_MAX_ROWS) return;
    throw new AuditError("too_many_rows", `The body has too many rows. Send at most ${POST_MAX_ROWS} a request.`, {
      field: "body",
    });
  }

  #rejectField(problem: string): never {
    const field =
      [this.#isList && `[${this.commaOffsets.length}]`, !this.#isInName && this.#name].filter(Boolean).join(".") ||
      "body";
    throw new AuditError("invalid_field", `${field} ${problem}.`, { field });
  }
}
