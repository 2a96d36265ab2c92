import * as z from "zod/mini";
import * as access from "./access.ts";
import { ERROR_STATUS, type ErrorCode } from "./errors.ts";
import * as events from "./events.ts";
import * as reads from "./reads.ts";
import * as adoption from "./token-adoption.ts";
import * as witness from "./witness.ts";

// The route table. The router enforces it, and /openapi.json is generated from it.

export interface Route {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** In itty-router's syntax: `:name` matches one segment, and `:name+` the rest of the path. */
  path: string;
  summary: string;
  /** Null if the route needs no token. */
  roles: readonly access.Role[] | null;
  /** Undefined if the route takes no parameter. */
  query?: z.ZodMiniObject;
  body?: z.ZodMiniType;
  /** The schema of a row, if the body is one row or a list of rows. */
  rows?: z.ZodMiniType;
  /** Defaults to 200. */
  status?: 201 | 204;
  /** The schema of a JSON response, or the media types of any other response. */
  response?: z.ZodMiniType | readonly string[];
}

export const ProblemSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
  detail: z.string(),
  field: z.optional(z.string()),
});
export type Problem = z.infer<typeof ProblemSchema>;

export const NO_QUERY = z.strictObject({});

export const EXPORT_TYPES = {
  canonical: "application/x-ndjson",
  jsonl: "application/x-ndjson",
  csv: "text/csv",
} as const;

const OWNER = ["owner"] as const;
const OWNER_OR_AUDITOR = ["owner", "auditor"] as const;
const READERS = ["owner", "auditor", "member"] as const;

export const ROUTES = {
  listAudit: {
    method: "GET",
    path: "/api/audit",
    summary: "Read a page of rows, with the window's integrity block and, if asked, its digest",
    roles: READERS,
    query: reads.AuditQuerySchema,
    response: reads.AuditPageSchema,
  },
  countAudit: {
    method: "GET",
    path: "/api/audit/counts",
    summary: "Count the matching rows by action, actor, folder or day",
    roles: READERS,
    query: reads.CountsQuerySchema,
    response: reads.CountsSchema,
  },
  exportAudit: {
    method: "GET",
    path: "/api/audit/export",
    summary: "Stream every matching row of a window, oldest first",
    roles: READERS,
    query: reads.ExportQuerySchema,
    response: [EXPORT_TYPES.jsonl, EXPORT_TYPES.csv],
  },
  record: {
    method: "POST",
    path: "/api/audit",
    summary: "Record one row or up to 1,000, all or none",
    roles: ["owner", "writer"],
    rows: events.AuditEventSchema,
    status: 201,
    response: events.RecordedSchema,
  },
  importRows: {
    method: "POST",
    path: "/api/audit/import",
    summary: "Store past rows with their own times, until the witness is started",
    roles: OWNER,
    rows: events.ImportRowSchema,
    status: 201,
    response: events.ImportedSchema,
  },
  listSink: {
    method: "GET",
    path: "/api/sink",
    summary: "List the sink's objects",
    roles: OWNER_OR_AUDITOR,
    query: witness.SinkQuerySchema,
    response: witness.SinkPageSchema,
  },
  readSink: {
    method: "GET",
    path: "/api/sink/:key+",
    summary: "Get an object's exact bytes",
    roles: OWNER_OR_AUDITOR,
    response: ["application/octet-stream"],
  },
  listCopies: {
    method: "GET",
    path: "/api/copies",
    summary: "List the copies bucket: checkpoints, and copies of rows",
    roles: OWNER_OR_AUDITOR,
    query: witness.SinkQuerySchema,
    response: witness.SinkPageSchema,
  },
  readCopy: {
    method: "GET",
    path: "/api/copies/:key+",
    summary: "Get a checkpoint's or a copy's exact bytes",
    roles: OWNER_OR_AUDITOR,
    response: ["application/octet-stream"],
  },
  witness: {
    method: "GET",
    path: "/api/witness",
    summary: "The verdict, the head, the last run, open findings and public keys",
    roles: OWNER_OR_AUDITOR,
    response: witness.WitnessStatusSchema,
  },
  witnessDays: {
    method: "GET",
    path: "/api/witness/days",
    summary: "Each day's counts and last verdict, from the sink alone",
    roles: OWNER_OR_AUDITOR,
    query: witness.DaysQuerySchema,
    response: witness.WitnessDaysSchema,
  },
  witnessHistory: {
    method: "GET",
    path: "/api/witness/history",
    summary: "List resolved findings and erasures",
    roles: OWNER_OR_AUDITOR,
    query: witness.HistoryQuerySchema,
    response: witness.HistorySchema,
  },
  verify: {
    method: "GET",
    path: "/api/verify",
    summary: "Check the days that a window touches against their seals",
    roles: OWNER_OR_AUDITOR,
    query: witness.DaysQuerySchema,
    response: witness.VerifyPageSchema,
  },
  check: {
    method: "POST",
    path: "/api/witness/check",
    summary: "Have the witness check a day now, and report and alert if its findings changed",
    roles: OWNER_OR_AUDITOR,
    body: witness.CheckBodySchema,
    response: witness.CheckedSchema,
  },
  repair: {
    method: "POST",
    path: "/api/repair",
    summary: "Restore the rows of findings to their witnessed values",
    roles: OWNER,
    rows: witness.RepairRowSchema,
    response: witness.RepairedSchema,
  },
  me: {
    method: "GET",
    path: "/api/me",
    summary: "The calling token's subject and role",
    roles: access.ROLES,
    response: witness.MeSchema,
  },
  listTokens: {
    method: "GET",
    path: "/api/tokens",
    summary: "List tokens: all for an owner, their own for a member",
    roles: ["owner", "member"],
    response: access.TokensSchema,
  },
  createToken: {
    method: "POST",
    path: "/api/tokens",
    summary: "Issue a token, which is shown only in this response",
    roles: OWNER,
    body: access.NewTokenSchema,
    status: 201,
    response: access.IssuedTokenSchema,
  },
  listAdoptableTokens: {
    method: "GET",
    path: "/api/tokens/adoption",
    summary: "List the unrevoked, unexpired tokens that have no valid MAC. Only for OWNER_TOKEN",
    roles: OWNER,
    response: adoption.AdoptableTokensSchema,
  },
  adoptTokens: {
    method: "POST",
    path: "/api/tokens/adoption",
    summary: "Store a MAC for each listed token that is unchanged. Only for OWNER_TOKEN",
    roles: OWNER,
    body: adoption.AdoptionRequestSchema,
    response: adoption.AdoptedSchema,
  },
  revokeAllTokens: {
    method: "DELETE",
    path: "/api/tokens",
    summary: "Revoke every issued token",
    roles: OWNER,
    query: access.RevokeAllQuerySchema,
    response: access.RevokedSchema,
  },
  revokeToken: {
    method: "DELETE",
    path: "/api/tokens/:id",
    summary: "Revoke a token",
    roles: OWNER,
    status: 204,
  },
  listFolders: {
    method: "GET",
    path: "/api/folders",
    summary: "List the folder rules",
    roles: OWNER,
    response: access.FoldersSchema,
  },
  putFolder: {
    method: "PUT",
    path: "/api/folders",
    summary: "Set a folder's rule",
    roles: OWNER,
    body: access.FolderRuleSchema,
    response: access.FolderRuleSchema,
  },
  deleteFolder: {
    method: "DELETE",
    path: "/api/folders",
    summary: "Remove a folder's rule",
    roles: OWNER,
    query: access.FolderQuerySchema,
    status: 204,
  },
  health: {
    method: "GET",
    path: "/health",
    summary: "Whether the Worker responds",
    roles: null,
    response: z.object({ ok: z.literal(true) }),
  },
  openapi: {
    method: "GET",
    path: "/openapi.json",
    summary: "This OpenAPI document",
    roles: null,
    response: z.looseObject({ openapi: z.string() }),
  },
} as const satisfies Record<string, Route>;

export type RouteName = keyof typeof ROUTES;
