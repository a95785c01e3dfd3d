// Building and updating elements. Text only ever goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** Leaves equal text alone, so that a selection survives and screen readers do not repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function showMessage(node, message) {
  const text = message || "";
  node.hidden = !text;
  if (node.dataset.message !== text) node.replaceChildren(...withCode((node.dataset.message = text)));
}

export function button(label, className, onClick) {
  const node = element("button", className, label);
  node.type = "button";
  node.addEventListener("click", onClick);
  return node;
}

/** Text in which `backticks` mark code, as they do in the coordinator's messages. */
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part));

/** Ignores clicks until `action` is done. Unlike `disabled`, this keeps the keyboard's focus. */
export async function whileBusy(node, action) {
  if (node.ariaBusy) return;
  node.ariaBusy = "true";
  try {
    await action();
  } finally {
    node.ariaBusy = null;
  }
}

/** Buttons of which one is pressed. `choices` maps each value to its label. */
export function showChoices(group, choices, chosen, onChoose) {
  syncList(group, Object.keys(choices), {
    key: (value) => value,
    create: (value) => button(choices[value], "", () => onChoose(value)),
    update: (node, value) => node.setAttribute("aria-pressed", value === chosen),
  });
}

/** Gives `parent` a child for each item, reusing children by key so that keyboard focus survives a refresh. */
export function syncList(parent, items, { key, create, update }) {
  const keys = new Set(items.map(key));
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (keys.has(child.dataset.key)) kept.set(child.dataset.key, child);
    else child.remove();
  }
  let next = parent.firstElementChild;
  for (const item of items) {
    const child = kept.get(key(item)) ?? create(item);
    child.dataset.key = key(item);
    update?.(child, item);
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}
