import { type IRequest, IttyRouter } from "itty-router";
import { tryOrNull } from "../../sink/encoding/bytes.ts";
import type { Caller } from "../contract/access.ts";
import { AuditError } from "../contract/errors.ts";
import { validateRows } from "../contract/events.ts";
import { checkQuery } from "../contract/query.ts";
import { NO_QUERY, ROUTES, type Route, type RouteName } from "../contract/routes.ts";
import { validate } from "../contract/validate.ts";
import { authenticate } from "./auth.ts";
import { discardBody, readBody } from "./body.ts";
import type { ApiEnv } from "./env.ts";
import { HANDLERS, type RouteRequest } from "./handlers.ts";
import { createProblemResponse } from "./problem.ts";

const HEADERS = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
};

/** The router only selects a responder. It never receives the bindings, because it would erase their types. */
type Responder = (env: ApiEnv, caller: Caller | null) => Promise<Response> | Response;

const routes = Object.entries(ROUTES) as [RouteName, Route][];
const listMethods = ({ method }: Route): string[] => (method === "GET" ? ["GET", "HEAD"] : [method]);

const router = IttyRouter<IRequest, [], Responder>();
for (const [name, route] of routes) {
  const createResponder =
    (request: IRequest): Responder =>
    (env, caller) =>
      handleRoute(name, route, request, env, caller);
  for (const method of listMethods(route)) router[method.toLowerCase() as "get"](route.path, createResponder);
}
for (const path of new Set(routes.map(([, route]) => route.path)))
  router.all(path, (): Responder => () => createMethodNotAllowedResponse(path));
router.all("*", () => {
  throw new AuditError("not_found", "There is no such route. GET /openapi.json lists them.");
});

function createMethodNotAllowedResponse(path: string): Response {
  const methods = routes.flatMap(([, route]) => (route.path === path ? listMethods(route) : [])).join(", ");
  const response = createProblemResponse(new AuditError("method_not_allowed", `This path takes ${methods}.`));
  response.headers.set("allow", methods);
  return response;
}

/** Authenticates before routing, so that a new route under /api cannot be left unauthenticated by mistake. */
export async function handleRequest(request: Request, env: ApiEnv): Promise<Response> {
  let response: Response;
  try {
    const caller = /^\/+api(\/|$)/.test(new URL(request.url).pathname) ? await authenticate(request, env) : null;
    const respond: Responder = await router.fetch(request);
    response = await respond(env, caller);
  } catch (error) {
    response = createProblemResponse(error);
  }
  if (!response.ok) await discardBody(request);
  for (const [name, value] of Object.entries(HEADERS)) response.headers.set(name, value);
  return response;
}

async function handleRoute(
  name: RouteName,
  route: Route,
  request: IRequest,
  env: ApiEnv,
  caller: Caller | null,
): Promise<Response> {
  if (route.roles && !(caller && route.roles.includes(caller.role))) {
    throw new AuditError("forbidden", `This needs a token with the role ${route.roles.join(" or ")}.`);
  }
  const query = checkQuery(route.query ?? NO_QUERY, new URL(request.url).searchParams);
  const body = route.rows
    ? validateRows(route.rows, await readBody(request))
    : route.body && validate(route.body, await readBody(request));
  const handler = HANDLERS[name] as (request: RouteRequest<unknown, unknown>) => unknown;
  const result = await handler({
    env,
    caller: caller as Caller,
    query,
    body,
    getPathParam: (param) => decodePathParam(request, param),
  });
  return result instanceof Response ? result : createSuccessResponse(route, result);
}

function createSuccessResponse(route: Route, body: unknown): Response {
  if (route.status === 204) return new Response(null, { status: 204 });
  // A public route also allows cross-origin requests, such as from a monitor or an API browser.
  const headers = route.roles ? {} : { "access-control-allow-origin": "*" };
  return Response.json(body, { status: route.status ?? 200, headers });
}

function decodePathParam(request: IRequest, name: string): string {
  const value = tryOrNull(() => decodeURIComponent(request.params[name] ?? ""));
  if (value !== null) return value;
  throw new AuditError(
    "invalid_parameter",
    `The path parameter ${name} has invalid percent-encoding. Write a percent sign as %25.`,
    {
      field: name,
    },
  );
}
