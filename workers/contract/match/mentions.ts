import { decodeText, foldCase } from "./decode.ts";

// `mentions` selects rows for erasure, so text that may be part of a longer identifier never matches.

const WORD_CHARACTER = String.raw`[\p{L}\p{M}\p{N}_]`;
/** Scripts that put no space between a name and the next word. */
const UNSPACED_SCRIPTS = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]`;
/** Punctuation that continues an identifier when a word character follows it, as in `j.ana` and `member-31-b`. */
const CONNECTOR = String.raw`(?:[\-+]{1,3}|[.@'’])`;

/** Returns the form of `text` in which an identifier is looked for. */
export const normalizeForMentions = (text: string): string => foldCase(decodeText(text, true));

/** Returns a pattern that finds `identifier`, as a whole, in text from `normalizeForMentions`. */
export function createMentionPattern(identifier: string): RegExp {
  const normalized = normalizeForMentions(identifier).trim();
  const isUnspaced = new RegExp(UNSPACED_SCRIPTS, "v").test(normalized);
  const word = isUnspaced ? WORD_CHARACTER : `[${WORD_CHARACTER}--${UNSPACED_SCRIPTS}]`;
  // A colon separates the parts of `user:31` and `203.0.113.7:443`, but not those of a time or an IPv6 address.
  const digit = /^\d+$/.test(normalized)
    ? String.raw`\d`
    : /^[\da-f]*(?::[\da-f]*){2,}$/.test(normalized) && "[0-9a-f]";
  const notBefore = `(?<!${word}${CONNECTOR}?${digit ? `|${digit}::?` : ""})`;
  const notAfter = `(?!(?!['’]s(?!${word}))${CONNECTOR}?${word}${digit ? `|::?${digit}` : ""})`;
  // A form encodes a space as a plus.
  const body = normalized.split(/\s+/).map(RegExp.escape).join(String.raw`[\s+]+`);
  return new RegExp(notBefore + body + notAfter, "v");
}
