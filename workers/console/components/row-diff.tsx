import type { JSX } from "preact";
import { COLUMN_NAMES } from "../../../sink/encoding/line.ts";
import type { Finding } from "../../client/client.ts";
import { getColumnSyntax, type Span, Untrusted } from "./untrusted.tsx";

const splitWords = (text: string): string[] => text.match(/[\p{L}\p{M}\p{N}]+|./gsu) ?? [];

/** Returns the span of `text` that remains after removing the leading and trailing words it shares with `other`. */
export function findChangedSpan(text: string, other: string): Span {
  const [words, otherWords] = [splitWords(text), splitWords(other)];
  const maxSharedCount = Math.min(words.length, otherWords.length);
  let [leading, trailing] = [0, 0];
  while (leading < maxSharedCount && words[leading] === otherWords[leading]) leading++;
  while (leading + trailing < maxSharedCount && words.at(-1 - trailing) === otherWords.at(-1 - trailing)) trailing++;
  const getOffset = (wordCount: number): number => words.slice(0, wordCount).join("").length;
  return [getOffset(leading), getOffset(words.length - trailing)];
}

/** Shows a row's witnessed and current values. A side is omitted if the server could not provide it. */
export function RowDiff({ row: { id, before, after } }: { row: Finding["rows"][number] }): JSX.Element | null {
  const sides = [
    { name: "Before", values: before, other: after, tone: "good" },
    { name: "After", values: after, other: before, tone: "bad" },
  ].filter(({ values }) => values);
  if (sides.length === 0) return null;
  const columns = COLUMN_NAMES.filter(
    (column) => column !== "id" && sides.some(({ values }) => values?.[column] !== null),
  );
  return (
    <table class="change" aria-label={`Values of ${id}`}>
      <thead>
        <tr>
          <th>Column</th>
          {sides.map(({ name }) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {columns.map((column) => {
          const isChanged = before && after && before[column] !== after[column];
          return (
            <tr key={column} class={isChanged ? "changed" : ""}>
              <th scope="row">
                {column}
                {isChanged && <span class="visually-hidden"> (changed)</span>}
              </th>
              {sides.slice(0, isChanged ? 2 : 1).map(({ name, values, other, tone }) => {
                const text = values?.[column] ?? null;
                const changed = isChanged ? findChangedSpan(text ?? "", other?.[column] ?? "") : undefined;
                return (
                  <td key={name} class={tone} colSpan={isChanged ? 1 : sides.length}>
                    {text ? (
                      <Untrusted text={text} as={getColumnSyntax(column)} changed={changed} />
                    ) : (
                      <i class="hint">{text === null ? "None" : "Empty"}</i>
                    )}
                  </td>
                );
              })}
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
