import type { ComponentChildren, JSX } from "preact";

// Renders untrusted text so that invisible characters and bidirectional text cannot disguise it.

const INVISIBLE = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]`;
const EMOJI = String.raw`[\p{Extended_Pictographic}\p{Emoji_Modifier}]`;
const JOINING_LETTER = String.raw`[\u0620-\u0dff]`;
/** Invisible characters that affect the shaping of emoji and of Arabic and Indic scripts. They are not escaped. */
const SHAPING = String.raw`(?<=${EMOJI})\ufe0f|(?<=${EMOJI}\ufe0f?)\u200d${EMOJI}|(?<=${JOINING_LETTER})[\u200c\u200d]${JOINING_LETTER}`;

/** A letter with a combining accent looks identical to the precomposed letter. */
const COMBINING_ACCENT = String.raw`(?<=[A-Za-z])[\u0300-\u036f]`;

const createEscapePattern = (allowed: string): RegExp =>
  new RegExp(`((?!${allowed}|${SHAPING})${INVISIBLE}|${COMBINING_ACCENT})`, "u");
/** In a value, only a single space between two non-space characters is left unescaped. */
const ESCAPED_IN_VALUE = createEscapePattern(String.raw`(?<=\S) \S`);
const ESCAPED_IN_LAYOUT = createEscapePattern(String.raw`[ \n]`);

/** Each splits `text` into layout (even indexes) and values (odd indexes). */
const SPLITTERS = {
  value: (text: string): string[] => ["", text],
  path: (text: string): string[] => text.split(/([^/]+)/),
  /** JSON, or a sentence with quoted names. The quotes themselves are layout. */
  quoting(text: string): string[] {
    const [first = "", ...rest] = text.split(/"((?:[^"\\\n]|\\.)*)("?)/);
    const segments = [first];
    for (let index = 0; index < rest.length; index += 3)
      segments.push(`${segments.pop()}"`, rest[index] as string, `${rest[index + 1]}${rest[index + 2]}`);
    return segments;
  },
};

type TextSyntax = keyof typeof SPLITTERS;

export const getColumnSyntax = (column: string): TextSyntax =>
  column === "detail" ? "quoting" : column === "folder" || column === "target" ? "path" : "value";

/** A half-open range of string indexes. */
export type Span = [from: number, to: number];

interface Props {
  text: string;
  as?: TextSyntax;
  /** The range to highlight. */
  changed?: Span | undefined;
}

function escapeCharacter(character: string): string {
  const digits = (character.codePointAt(0) as number).toString(16);
  return digits.length > 4 ? `\\u{${digits}}` : `\\u${digits.padStart(4, "0")}`;
}

/** The layout is always left to right. Each value is isolated in a `bdi`, so it cannot reorder its neighbours. */
export function Untrusted({ text, as = "value", changed: [from, to] = [0, 0] }: Props): JSX.Element {
  let offset = 0;
  function renderRun(run: string, index: number): ComponentChildren {
    const [start, end] = [from, to].map((boundary) => Math.max(0, boundary - offset));
    offset += run.length;
    const marked = run.slice(start, end);
    if (index % 2 === 0)
      return marked ? [run.slice(0, start), <mark key="changed">{marked}</mark>, run.slice(end)] : run;
    const code = <span class="escape">{escapeCharacter(run)}</span>;
    return marked ? <mark>{code}</mark> : code;
  }
  const segments = SPLITTERS[as](text).map((segment, index) =>
    index % 2 === 0 ? (
      segment.split(ESCAPED_IN_LAYOUT).map(renderRun)
    ) : (
      <bdi key={index}>{segment.split(ESCAPED_IN_VALUE).map(renderRun)}</bdi>
    ),
  );
  return (
    <span class="untrusted" dir="ltr">
      {segments}
    </span>
  );
}
