// The coordinator's REST routes.

import { currentToken } from "./token.js";

const TIMEOUT_MS = 8000;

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

export const listRuns = async () => (await call("/runs")).json();

export const listWorkers = async () => (await call("/workers")).json();

export const stopRun = (id) => call(`${runPath(id)}/stop`, { method: "POST" });

export const openStream = async (id, signal) => (await call(`${runPath(id)}/stream`, { signal })).body;

export async function fetchFile(id, name) {
  // No deadline: a model can be large.
  return (await call(`${runPath(id)}/files/${encodeURIComponent(name)}`, { signal: null })).blob();
}
