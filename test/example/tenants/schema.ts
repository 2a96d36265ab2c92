import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const sessions = sqliteTable("sessions", {
  id: text("id").primaryKey(),
  secretHash: text("secret_hash").notNull(),
  user: text("user").notNull(),
});

export const memberships = sqliteTable(
  "memberships",
  { tenant: text("tenant").notNull(), user: text("user").notNull() },
  (table) => [primaryKey({ columns: [table.tenant, table.user] })],
);

export const documents = sqliteTable("documents", {
  id: text("id").primaryKey(),
  tenant: text("tenant").notNull(),
  title: text("title").notNull(),
  isPublished: integer("is_published", { mode: "boolean" }).notNull().default(false),
});
