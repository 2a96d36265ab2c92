import sql, { type Sql } from "sql-template-tag";

// D1 binds only 100 parameters, so a list is bound as one JSON value.

/** In UTF-16 units, each at most three bytes, under D1's 2,000,000-byte value. */
const LIST_MAX_LENGTH = 600_000;

export type JsonList<Item> = { items: Item[]; json: string };

/** Splits `items` into JSON arrays that D1 accepts as bound values. */
export function splitIntoJsonLists<Item>(items: Item[], maxLength = LIST_MAX_LENGTH): JsonList<Item>[] {
  const lists: { items: Item[]; texts: string[] }[] = [];
  let remainingLength = 0;
  for (const item of items) {
    const text = JSON.stringify(item);
    if (text.length >= remainingLength) {
      lists.push({ items: [], texts: [] });
      remainingLength = maxLength;
    }
    lists.at(-1)?.items.push(item);
    lists.at(-1)?.texts.push(text);
    remainingLength -= text.length + 1;
  }
  return lists.map((list) => ({ items: list.items, json: `[${list.texts.join()}]` }));
}

export const isInList = (expression: Sql, values: string[]): Sql =>
  sql`${expression} IN (SELECT value FROM json_each(${JSON.stringify(values)}))`;
