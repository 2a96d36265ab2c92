import type * as z from "zod/mini";
import { listFolderRules, removeFolderRule, setFolderRule } from "../audit/access/folders.ts";
import { adoptTokens, listAdoptableTokens } from "../audit/access/token-adoption.ts";
import { issueToken, listTokens, revokeAllTokens, revokeToken } from "../audit/access/tokens.ts";
import { countAudit } from "../audit/query/counts.ts";
import { exportResponse } from "../audit/query/export.ts";
import { listAudit } from "../audit/query/list.ts";
import type { Caller } from "../contract/access.ts";
import { AuditError, quoteText } from "../contract/errors.ts";
import type { ROUTES, RouteName } from "../contract/routes.ts";
import { assertOwnerToken, findTokenSigner, requireTokenSigner, resolveScope } from "./auth.ts";
import { createCommitService } from "./commits.ts";
import type { ApiEnv } from "./env.ts";
import { getWitnessHistory } from "./history.ts";
import { describeCaller } from "./me.ts";
import { createOpenApiDocument } from "./openapi.ts";
import { createPageResponse } from "./page-response.ts";
import { logFailure } from "./problem.ts";
import { repairRows } from "./repair.ts";
import { assertImportOpen, createObjectResponse, listBucket } from "./sink.ts";
import { verifyPage } from "./verify.ts";
import { checkDays, getWitnessStatus, listWitnessDays } from "./witness.ts";

/** A request that has been authorized and validated for its route. */
export interface RouteRequest<Query, Body> {
  env: ApiEnv;
  caller: Caller;
  query: Query;
  body: Body;
  getPathParam(name: string): string;
}

type BodyOf<R> = R extends { rows: infer Row }
  ? z.output<Row>[]
  : R extends { body: infer Body }
    ? z.output<Body>
    : never;
type ResponseOf<R> = R extends { response: infer Schema }
  ? Schema extends z.ZodMiniType
    ? z.output<Schema> | Response
    : Response
  : unknown;
type QueryOf<R> = R extends { query: infer Query } ? z.output<Query> : never;
type Handler<R> = (request: RouteRequest<QueryOf<R>, BodyOf<R>>) => Promise<ResponseOf<R>>;

export const HANDLERS: { [Name in RouteName]: Handler<(typeof ROUTES)[Name]> } = {
  listAudit: async ({ env, caller, query }) =>
    createPageResponse(await listAudit(env.DB, await resolveScope(caller, env), query)),
  exportAudit: async ({ env, caller, query }) =>
    exportResponse(env.DB, await resolveScope(caller, env), query, logFailure),
  countAudit: async ({ env, caller, query }) => countAudit(env.DB, await resolveScope(caller, env), query),
  record: ({ env, caller, body }) => createCommitService(env, caller).append(body),
  async importRows({ env, caller, body }) {
    await assertImportOpen(env);
    return createCommitService(env, caller).import(body);
  },

  listSink: ({ env, query }) => listBucket(env, "sink", query),
  readSink: ({ env, getPathParam }) => createObjectResponse(env, "sink", getPathParam("key")),
  listCopies: ({ env, query }) => listBucket(env, "copies", query),
  readCopy: ({ env, getPathParam }) => createObjectResponse(env, "copies", getPathParam("key")),
  witness: ({ env }) => getWitnessStatus(env),
  witnessDays: ({ env, query }) => listWitnessDays(env, query),
  witnessHistory: ({ env, query }) => getWitnessHistory(env, query),
  verify: async ({ env, caller, query }) => verifyPage(env, await resolveScope(caller, env), query),
  check: ({ env, body }) => checkDays(env, body),
  repair: async ({ env, caller, body }) => repairRows(env, caller, await resolveScope(caller, env), body),

  me: async ({ env, caller }) => describeCaller(env, caller),
  listTokens: async ({ env, caller }) => ({
    tokens: await listTokens(env.DB, await findTokenSigner(env), caller.role === "owner" ? null : caller.subject),
  }),
  createToken: async ({ env, caller, body }) =>
    issueToken(createCommitService(env, caller), await requireTokenSigner(env), body),
  async listAdoptableTokens({ env, caller }) {
    assertOwnerToken(caller);
    return { tokens: await listAdoptableTokens(env.DB, await requireTokenSigner(env)) };
  },
  async adoptTokens({ env, caller, body }) {
    assertOwnerToken(caller);
    const signer = await requireTokenSigner(env);
    return { adopted: await adoptTokens(env.DB, createCommitService(env, caller), signer, body.fingerprints) };
  },
  revokeAllTokens: async ({ env, caller }) => ({
    revoked: await revokeAllTokens(env.DB, createCommitService(env, caller)),
  }),
  revokeToken: ({ env, caller, getPathParam }) =>
    revokeToken(env.DB, createCommitService(env, caller), getPathParam("id")),

  listFolders: async ({ env }) => ({ folders: await listFolderRules(env.DB) }),
  async putFolder({ env, caller, body }) {
    await createCommitService(env, caller).commit(setFolderRule(body));
    return body;
  },
  async deleteFolder({ env, caller, query }) {
    if ((await createCommitService(env, caller).commit(removeFolderRule(query.path))) > 0) return;
    throw new AuditError("not_found", `The folder ${quoteText(query.path)} has no rule. GET /api/folders lists them.`, {
      field: "path",
    });
  },

  health: async () => ({ ok: true }),
  openapi: async () => createOpenApiDocument(),
};
