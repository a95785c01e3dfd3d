// Light and dark. The system decides, until the user does.

import { remember, remembered } from "./storage.js";

const KEY = "peermix-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const colours = new Map();
const listeners = [];
let chosen = remembered(KEY);

function apply() {
  document.documentElement.dataset.theme = chosen ?? (systemIsDark.matches ? "dark" : "light");
  colours.clear();
  for (const listener of listeners) listener();
}

/** A variable of the style sheet, for drawing on a canvas. */
export function colour(name) {
  if (!colours.has(name))
    colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  return colours.get(name);
}

export const font = (pixels) => `${pixels}px ${colour("sans").replace(/\s+/g, " ")}`;

export const onThemeChange = (listener) => listeners.push(listener);

export function toggleTheme() {
  const toDark = document.documentElement.dataset.theme === "light";
  chosen = toDark === systemIsDark.matches ? null : toDark ? "dark" : "light";
  remember(KEY, chosen);
  apply();
}

systemIsDark.addEventListener("change", apply);
apply();
