// The API's reference, drawn from its OpenAPI description.

import { byId, element, withCode } from "./dom.js";
import "./theme.js";

function describeParameter({ name, schema, description, in: place }) {
  const { type, minimum, maximum } = schema.anyOf?.[0] ?? schema;
  const range = minimum === undefined ? "" : maximum < 1e9 ? `${minimum} to ${maximum}` : `from ${minimum}`;
  const facts = [place === "path" ? "in the path" : type, range].filter(Boolean).join(", ");
  return [
    element("dt", "", element("code", "", name)),
    element("dd", "", ...withCode(description ?? ""), " ", element("span", "detail", facts)),
  ];
}

function example(method, path, { requestBody }) {
  const body = requestBody?.content["application/json"].example;
  const options = [
    method !== "GET" && `-X ${method}`,
    path.startsWith("/api") && '-H "Authorization: Bearer $PEERMIX_TOKEN"',
    body && `--json '${JSON.stringify(body)}'`,
  ];
  const address = location.origin + path.replace(/{(\w+)}/g, (_, name) => `$${name.toUpperCase()}`);
  return ["curl", ...options.filter(Boolean), address].join(" ");
}

function describeRoute(method, path, route) {
  const heading = element(
    "h2",
    "",
    element("span", `method ${method.toLowerCase()}`, method),
    " ",
    element("code", "", path),
  );
  const parameters = (route.parameters ?? []).filter((each) => each.in !== "path").flatMap(describeParameter);
  return element(
    "section",
    "route card",
    heading,
    element("p", "", ...withCode(route.description ?? "")),
    ...(parameters.length ? [element("dl", "facts", ...parameters)] : []),
    element("code", "command", example(method, path, route)),
  );
}

const { paths } = await (await fetch("/openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, route] of Object.entries(methods))
    byId("routes").append(describeRoute(method.toUpperCase(), path, route));
}
