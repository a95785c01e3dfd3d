// Starting a run: presets, the spec's text, and what checking it finds.

import { checkSpec, explain, listPresets, Refusal, startRun } from "./api.js";
import { button, byId, element, setText, whileBusy, withCode } from "./dom.js";

const TYPING_MS = 400;

const dialog = byId("editor");
const text = byId("spec-text");
let onStarted = () => {};
let presets = [];
let typingTimer = null;
let examining = false;
let validText = null;

/** The line, from 1, that a message is about: the one it names, or that of the last key of its path to be found. */
function lineOf(message) {
  const named = /^line (\d+)/.exec(message);
  if (named) return Number(named[1]);
  const keys = [...(/^([\w.-]+): /.exec(message)?.[1].split(".") ?? []), /unknown key `([\w-]+)`/.exec(message)?.[1]];
  let at = -1;
  for (const key of keys.filter(Boolean)) {
    const pattern = new RegExp(at < 0 ? `^${key}:|"${key}":` : `\\b${key}"?:`, "gm");
    pattern.lastIndex = at + 1;
    at = pattern.exec(text.value)?.index ?? at;
  }
  return at < 0 ? null : text.value.slice(0, at).split("\n").length;
}

function selectLine(number) {
  const lines = text.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  text.focus();
  text.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
}

function showGutter(faulty = []) {
  const numbers = text.value.split("\n").map((_, index) => index + 1);
  const marked = (number) => (faulty.includes(number) ? [element("mark", "", number), "\n"] : `${number}\n`);
  byId("gutter").replaceChildren(...(faulty.length ? numbers.slice(0, 10_000).flatMap(marked) : [numbers.join("\n")]));
  byId("gutter").scrollTop = text.scrollTop;
}

function showVerdict(state, words) {
  byId("verdict").dataset.status = byId("findings").dataset.status = state;
  setText(byId("verdict"), words);
}

function showProblems(error) {
  const messages = explain(error)
    .replace(/^the request's body[,:] /, "")
    .split("\n");
  const entries = messages.map((message) => {
    const line = lineOf(message);
    const link = line ? [button(`line ${line}`, "link", () => selectLine(line))] : [];
    return element("li", "error", ...link, ...withCode(message.replace(/^line \d+: /, "")));
  });
  showVerdict("failed", error instanceof Refusal && error.status === 422 ? "This spec cannot run" : "Not checked");
  showGutter(messages.map(lineOf).filter(Boolean));
  byId("problems").replaceChildren(...entries);
  byId("findings").replaceChildren();
}

function showFindings({ findings, omitted }) {
  const left = omitted ? [{ name: "left out", text: `${omitted}; \`peermix check\` has no such limit` }] : [];
  const rows = [...findings, ...left].map(({ name, text }) => [
    element("dt", "", name),
    element("dd", "", ...withCode(text)),
  ]);
  showVerdict("finished", "Valid");
  byId("findings").replaceChildren(...rows.flat());
}

/** The full check, of one text at a time. */
async function examine() {
  if (examining) return;
  const yaml = text.value;
  examining = true;
  const answer = await checkSpec(yaml, false).catch((error) => error);
  examining = false;
  if (yaml === text.value) (answer instanceof Error ? showProblems : showFindings)(answer);
  else if (validText === text.value && dialog.open) examine();
}

async function check() {
  const yaml = text.value;
  const answer = await checkSpec(yaml, true).catch((error) => error);
  if (yaml !== text.value) return;
  if (answer instanceof Error) return showProblems(answer);
  validText = yaml;
  byId("problems").replaceChildren();
  showVerdict("running", "The keys are valid. Working out the rest…");
  examine();
}

function edited(delay) {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(check, delay);
  showVerdict("queued", "Checking…");
  showGutter();
  presets.forEach(({ spec }, index) => (byId("presets").children[index].ariaPressed = String(spec === text.value)));
}

function load(yaml) {
  text.value = yaml;
  edited(0);
}

async function start() {
  try {
    const { id } = await startRun(text.value);
    dialog.close();
    onStarted(id);
  } catch (error) {
    showProblems(error);
  }
}

export const onRunStarted = (listener) => (onStarted = listener);

/** Opens with this spec; or else with the last one, or the first preset. */
export async function openEditor(yaml) {
  if (!presets.length) {
    presets = await listPresets().catch(() => []);
    const label = ({ name, about }) => element("span", "", element("b", "", name), element("span", "detail", about));
    byId("presets").replaceChildren(...presets.map((preset) => button(label(preset), "", () => load(preset.spec))));
  }
  dialog.showModal();
  load(yaml ?? (text.value || presets[0]?.spec || ""));
}

text.addEventListener("input", () => edited(TYPING_MS));
text.addEventListener("scroll", () => (byId("gutter").scrollTop = text.scrollTop));
byId("editor-cancel").addEventListener("click", () => dialog.close());
byId("editor-start").addEventListener("click", ({ target }) => whileBusy(target, start));
dialog.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("editor-start").click();
});
