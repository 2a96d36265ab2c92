import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

/** Validates requests and responses against an OpenAPI document, with none of the product's code. */
export function createOpenApiValidator(document) {
  const ajv = addFormats(new Ajv({ strict: true, allowUnionTypes: true, strictTuples: false }));
  const listErrors = (schema, value) => {
    const resolved = schema.$ref ? document.components.schemas[schema.$ref.split("/").at(-1)] : schema;
    return ajv.validate(resolved, value) ? [] : [ajv.errorsText()];
  };
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [`${method.toUpperCase()} ${path}`, operation]),
  );
  const getOperation = (route) => new Map(operations).get(route);
  return {
    routes: operations.map(([route]) => route),
    getOperation,
    listBodyErrors: (route, body) =>
      listErrors(getOperation(route).requestBody.content["application/json"].schema, body),
    listParameterErrors: (route, name, value) =>
      listErrors(getOperation(route).parameters.find((parameter) => parameter.name === name).schema, value),
    async listResponseErrors(route, response) {
      const described = getOperation(route).responses[response.ok ? response.status : "default"];
      const type = response.headers.get("content-type")?.split(";")[0];
      const text = await response.text();
      if (!described) return [`status ${response.status} is not described`];
      if (!described.content) return text === "" ? [] : ["the body is not described"];
      if (!described.content[type]) return [`${type} is not described`];
      return listErrors(described.content[type].schema, /[/+]json$/.test(type) ? JSON.parse(text) : text);
    },
  };
}
