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
  node.hidden = !message;
  setText(node, message ?? "");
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
