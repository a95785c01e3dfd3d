// The coordinator's REST routes.

import { currentToken } from "./token.js";

const TIMEOUT_MS = 8000;
const SLOW_TIMEOUT_MS = 125_000; // a check may wait for its turn, and then for its process to start

/** The coordinator answered with an error. Any other exception means that it was not reached. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const isUnauthorized = (error) => error instanceof Refusal && error.status === 401;

export const explain = (error) => (error instanceof Refusal ? error.message : "The coordinator is not answering.");

async function send(path, options) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, typeof detail === "string" ? detail : `HTTP status ${response.status}.`);
}

const call = (path, options) =>
  send(`/api${path}`, { headers: { Authorization: `Bearer ${currentToken()}` }, ...options });

const runPath = (id) => `/runs/${encodeURIComponent(id)}`;

export async function exchangeCode(code) {
  const headers = { "Content-Type": "application/json" };
  const response = await send("/sign-in", { method: "POST", headers, body: JSON.stringify({ code }) });
  return (await response.json()).token;
}

const read = async (path, options) => (await call(path, options)).json();

const sendYaml = (method, path, body) => read(path, { method, body, signal: AbortSignal.timeout(SLOW_TIMEOUT_MS) });

export const listRuns = () => read("/runs");

export const listWorkers = () => read("/workers");

export const listPresets = () => read("/presets");

export const listKinds = () => read("/kinds");

export const readSpec = (id) => read(`${runPath(id)}/spec`);

export const readGraph = (id, round) =>
  read(`${runPath(id)}/graph?round=${round}`, { signal: AbortSignal.timeout(SLOW_TIMEOUT_MS) });

export const readMetrics = (id, query) => read(`${runPath(id)}/metrics?${new URLSearchParams(query)}`);

export const checkSpec = (yaml, quick) => sendYaml("POST", `/check?quick=${quick}`, yaml);

export const startRun = (yaml) => sendYaml("POST", "/runs", yaml);

export const amendRun = (id, yaml) => sendYaml("PATCH", runPath(id), yaml);

export const stopRun = (id) => call(`${runPath(id)}/stop`, { method: "POST" });

export const resumeRun = (id) => call(`${runPath(id)}/resume`, { method: "POST" });

export const openStream = async (id, query, signal) =>
  (await call(`${runPath(id)}/stream?${new URLSearchParams(query)}`, { signal })).body;

export async function fetchFile(id, name) {
  // No deadline: a model can be large.
  return (await call(`${runPath(id)}/files/${encodeURIComponent(name)}`, { signal: null })).blob();
}
