// Several runs at once: their curves overlaid, their last metrics, and the keys in which their specs differ.

import { linkToRun } from "./address.js";
import { Board } from "./board.js";
import { byId, element, setText, syncList } from "./dom.js";
import { saveBlob } from "./downloads.js";
import { formatCount, formatQuantity } from "./format.js";
import { fullTitle, lastRowWith, metricsIn } from "./metrics.js";
import { runName } from "./run-list.js";

const LONGEST_VALUE = 80;

const board = new Board(byId("compare-charts"), byId("compare-tools"));
const flattenedSpecs = new WeakMap();
let feeds = [];

const isMapping = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

function leaves(value, path) {
  const isListOfMappings = Array.isArray(value) && value.every(isMapping);
  if (!isMapping(value) && !isListOfMappings)
    return [[path.join("."), typeof value === "string" ? value : JSON.stringify(value)]];
  return Object.entries(value).flatMap(([key, part]) => leaves(part, [...path, key]));
}

function flattened(spec) {
  if (!flattenedSpecs.has(spec)) flattenedSpecs.set(spec, new Map(leaves(spec, [])));
  return flattenedSpecs.get(spec);
}

/** A `key` and each run's `values`, for each key on which they differ. */
function differences() {
  if (!feeds.every((feed) => feed.spec)) return [];
  const specs = feeds.map((feed) => flattened(feed.spec));
  const keys = [...new Set(specs.flatMap((spec) => [...spec.keys()]))].filter((key) => key !== "name");
  const slots = keys.map((key) => key.split(".")[0]);
  return keys
    .sort((a, b) => slots.indexOf(a.split(".")[0]) - slots.indexOf(b.split(".")[0]))
    .map((key) => ({ key, values: specs.map((spec) => spec.get(key)) }))
    .filter(({ values }) => new Set(values).size > 1);
}

function outcomes() {
  const rows = feeds.map((feed) => feed.rows);
  return [
    { key: "status", title: "Status", format: String, values: feeds.map((feed) => feed.summary.status) },
    { key: "round", title: "Round", format: formatCount, values: feeds.map((feed) => feed.summary.round) },
    ...metricsIn(rows.flat()).map((each) => ({
      ...each,
      title: fullTitle(each),
      values: rows.map((own) => lastRowWith(own, each.key)?.[each.key]),
    })),
  ];
}

const shortened = (text) => (text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text);

function showRows(body, rows) {
  syncList(body, rows, {
    key: ({ key }) => `${feeds.length} ${key}`,
    create: ({ key, title }) =>
      element(
        "tr",
        "",
        Object.assign(element("th", "", title ?? key), { scope: "row" }),
        ...feeds.map(() => element("td")),
      ),
    update: (row, { values, format = shortened }) =>
      values.forEach((value, index) => setText(row.children[index + 1], value === undefined ? "–" : format(value))),
  });
}

function runLink({ summary }, index) {
  const link = Object.assign(element("a", `curve-${index}`, runName(summary)), { href: linkToRun(summary.id) });
  link.title = `${runName(summary)} · ${summary.id}`;
  return link;
}

function showNames(parent, tag, title) {
  syncList(parent, title ? [title, ...feeds] : feeds, {
    key: (each) => (each === title ? title : `${feeds.indexOf(each)} ${each.summary.id}`),
    create: (each) => element(tag, "", each === title ? title : runLink(each, feeds.indexOf(each))),
  });
}

/** A spreadsheet would run text that starts like a formula. */
function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  const isFormula = /^\s*[=+\-@]|^[\t\r]/.test(value) && !Number.isFinite(Number(value));
  return `"${isFormula ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function saveTable() {
  const named = ["id", "name"].map((key) => ({ key, values: feeds.map((feed) => feed.summary[key]) }));
  const columns = [...named, ...differences(), ...outcomes()];
  const lines = [columns.map(({ key }) => key), ...feeds.map((_, index) => columns.map(({ values }) => values[index]))];
  const csv = lines.map((line) => `${line.map(csvCell).join(",")}\r\n`).join("");
  saveBlob(new Blob([csv], { type: "text/csv" }), "comparison.csv");
}

export function showComparison(shown) {
  feeds = shown;
  const rows = feeds.map((feed) => feed.rows);
  const curves = (key) =>
    rows.map((own, index) => ({
      name: "",
      colour: `curve-${index}`,
      dash: "solid",
      rows: own,
      value: (row) => row[key],
    }));
  const charts = metricsIn(rows.flat()).map((each) => ({ ...each, title: fullTitle(each), curves: curves(each.key) }));
  const differing = differences();
  document.title = `${formatQuantity(feeds.length, "run")} compared · peermix`;
  setText(byId("compare-title"), `${formatQuantity(feeds.length, "run")} compared`);
  showNames(byId("compared"), "li");
  showNames(byId("differences-heading"), "th", differing.length ? "Where the specs differ" : "The specs are the same");
  showNames(byId("outcomes-heading"), "th", "Last values");
  board.show(feeds, charts);
  showRows(byId("differences"), differing);
  showRows(byId("outcomes"), outcomes());
}

byId("compare-save").addEventListener("click", saveTable);
