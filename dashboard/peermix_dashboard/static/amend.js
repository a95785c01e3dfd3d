// The form that changes a live run: its graph, its attackers or its defence.

import { amendRun, explain, listKinds } from "./api.js";
import { byId, element, setText, showMessage, whileBusy, withCode } from "./dom.js";

const CHANGES = {
  topology: { title: "Rewire", slot: "topology", label: "Topology", first: "complete" },
  adversary: { title: "Inject an attacker", slot: "attack", label: "Attack", first: "equivocate" },
  aggregator: { title: "Switch the defence", slot: "aggregator", label: "Aggregator", first: "trimmed-mean" },
};
// For keys that have no default.
const EXAMPLES = {
  p: "0.3",
  degree: "4",
  offsets: "[1, 2]",
  graph: "{kind: regular, degree: 4}",
  graphs: "[ring, star]",
  drop: "0.2",
  radius: "1",
};

const dialog = byId("amend");
let open = null;

function field({ key, required, default: preset }) {
  const input = Object.assign(element("input"), { name: key, required, spellcheck: false, autocomplete: "off" });
  if (required) input.value = EXAMPLES[key] ?? "";
  else if (preset !== null) input.placeholder = typeof preset === "string" ? preset : JSON.stringify(preset);
  return element("label", "", element("code", "", key), input);
}

function showKeys() {
  const { about, keys } = open.kinds[byId("amend-kind").value];
  byId("amend-about").replaceChildren(...withCode(about));
  byId("amend-keys").replaceChildren(...keys.map(field));
}

/** Each field holds YAML, which the coordinator reads and judges. */
function asYaml() {
  const given = [...byId("amend-keys").querySelectorAll("input")].filter((input) => input.value.trim());
  const lines = [
    `kind: ${JSON.stringify(byId("amend-kind").value)}`,
    ...given.map(({ name, value }) => `${name}: ${value}`),
  ];
  const block = (indent) => lines.map((line) => `\n${indent}${line}`).join("");
  if (open.key !== "adversary") return `${open.key}:${block("  ")}`;
  const who = byId("amend-who").value;
  return `adversary:\n  ${byId("amend-source").value === "added" ? `added: ${who}` : `agents: [${who}]`}\n  attack:${block("    ")}`;
}

async function send(yaml) {
  try {
    const { round } = await amendRun(open.id, yaml);
    dialog.close();
    open.onAgreed(round);
  } catch (error) {
    showMessage(byId("amend-error"), explain(error));
  }
}

/** `key` is the spec's. `onAgreed` gets the round from which the change holds. */
export async function openAmendment(id, key, underAttack, onAgreed) {
  const { title, slot, label, first } = CHANGES[key];
  const { file: _, ...kinds } = (await listKinds())[slot]; // a live run takes no file
  open = { id, key, kinds, onAgreed };
  setText(byId("amend-title"), title);
  setText(byId("amend-kind-label"), label);
  byId("amend-kind").replaceChildren(
    ...Object.keys(kinds).map((kind) => new Option(kind, kind, false, kind === first)),
  );
  byId("amend-attackers").hidden = byId("amend-attackers").disabled = key !== "adversary";
  byId("amend-end").hidden = key !== "adversary" || !underAttack;
  showMessage(byId("amend-error"), null);
  showKeys();
  dialog.showModal();
}

byId("amend-kind").addEventListener("change", showKeys);
byId("amend-source").addEventListener("change", ({ target }) =>
  setText(byId("amend-who-label"), target.value === "added" ? "How many" : "Which, such as 0, 3"),
);
byId("amend-cancel").addEventListener("click", () => dialog.close());
byId("amend-end").addEventListener("click", ({ target }) => whileBusy(target, () => send("adversary: none")));
dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  whileBusy(byId("amend-apply"), () => send(asYaml()));
});
