import * as z from "zod/mini";
import { version } from "../../package.json";
import { EXPORT_ROWS_HEADER, POST_MAX_ROWS } from "../contract/limits.ts";
import { NO_QUERY, ProblemSchema, ROUTES, type Route } from "../contract/routes.ts";

const PATH_PARAM = /:(\w+)\+?/g;

/** A free-form object, which is how OpenAPI describes parameters with arbitrary names. */
const DETAIL_FILTERS = {
  name: "detail.<path>",
  in: "query",
  required: false,
  description: "A value inside `detail`, as in `detail.ip=203.0.113.7` or `detail.request.id=42`.",
  style: "form",
  explode: true,
  schema: { type: "object", propertyNames: { pattern: "^detail\\." }, additionalProperties: { type: "string" } },
};

const EXPORT_HEADERS = {
  [EXPORT_ROWS_HEADER]: {
    description: "How many rows the export holds, if it has a filter and no `after`.",
    schema: { type: "integer" },
  },
};

function toJsonSchema(schema: z.ZodMiniType, io: "input" | "output"): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: "any" });
  return rest;
}

/** Generates the OpenAPI 3.1 document from the schemas that the routes enforce. */
export function createOpenApiDocument(): { openapi: string; [section: string]: unknown } {
  const paths: Record<string, Record<string, unknown>> = {};
  for (const [name, route] of Object.entries<Route>(ROUTES)) {
    const path = route.path.replace(PATH_PARAM, "{$1}");
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: describeOperation(name, route) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "signpost-audit", version, description: "A tamper-evident audit log on Cloudflare D1." },
    paths,
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      schemas: { Problem: toJsonSchema(ProblemSchema, "output") },
    },
  };
}

function describeOperation(operationId: string, route: Route): object {
  const body = route.rows
    ? z.union([route.rows, z.array(route.rows).check(z.minLength(1), z.maxLength(POST_MAX_ROWS))])
    : route.body;
  return {
    operationId,
    summary: route.summary,
    description: route.roles ? `Roles: ${route.roles.join(", ")}.` : "Needs no token.",
    security: route.roles ? [{ bearer: [] }] : [],
    parameters: describeParameters(route),
    ...(body && {
      requestBody: { required: true, content: { "application/json": { schema: toJsonSchema(body, "input") } } },
    }),
    responses: {
      [route.status ?? 200]: {
        description: "Success",
        ...(route === ROUTES.exportAudit && { headers: EXPORT_HEADERS }),
        ...(route.response && { content: describeContent(route.response) }),
      },
      default: {
        description: "An RFC 9457 problem, with a stable code",
        content: { "application/problem+json": { schema: { $ref: "#/components/schemas/Problem" } } },
      },
    },
  };
}

function describeParameters(route: Route): object[] {
  const { properties = {}, required = [] } = toJsonSchema(route.query ?? NO_QUERY, "input");
  return [
    ...[...route.path.matchAll(PATH_PARAM)].map(([, name]) => ({
      name,
      in: "path",
      required: true,
      schema: { type: "string" },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      schema,
    })),
    ...("search" in properties ? [DETAIL_FILTERS] : []),
  ];
}

function describeContent(response: NonNullable<Route["response"]>): object {
  if (response instanceof z.ZodMiniType) return { "application/json": { schema: toJsonSchema(response, "output") } };
  return Object.fromEntries(response.map((type) => [type, { schema: { type: "string" } }]));
}
