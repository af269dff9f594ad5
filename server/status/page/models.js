// The table of models, with those in trouble first.

import { element, find, makeRow, setChildren, setState, setText } from "./dom.js";
import { formatCount, formatLatency, formatNumber } from "./format.js";
import { keyOf } from "./traffic.js";

const table = find("#models table");
let rows = new Map();

// The server also gives a reason for a model that nobody asked for.
const inTrouble = (model) => model.reason !== "" && (model.serving || model.load_failures > 0);

// Empty if all is well.
export function explainState(model) {
  if (model.state === "ready" && model.reason) return `The last reload failed: ${model.reason}`;
  return model.reason;
}

function toneOf(model) {
  if (model.state === "unavailable") return inTrouble(model) ? "bad" : "idle";
  return model.state === "ready" && !model.reason ? "good" : "busy";
}

function makeModelRow(model) {
  const row = makeRow(table);
  const link = element("a", "", model.name);
  link.href = `#${keyOf(model)}`;
  link.title = model.name;
  row.cells[0].append(link, element("p", "reason"));
  row.cells[2].append(element("span"));
  return row;
}

function fillRow(row, model, figures) {
  const [name, version, state, ...rest] = row.cells;
  setText(name.lastChild, explainState(model));
  setText(version, model.version || "–");
  setState(state.firstChild, model.state, toneOf(model));
  row.classList.toggle("trouble", Boolean(inTrouble(model)));
  const { serving } = model;
  const texts = serving && [
    serving.steps.length > 0 ? "ensemble" : serving.partitions,
    formatNumber(figures.rate),
    formatLatency(figures.median),
    formatLatency(figures.p99),
    formatNumber(figures.batch),
    formatCount(serving.pending),
    formatCount(serving.counts.successes),
    formatCount(serving.counts.failures),
  ];
  rest.forEach((cell, i) => setText(cell, texts?.[i] ?? ""));
  rest.at(-1).classList.toggle("failing", figures.failureRate > 0);
}

function summarise(models) {
  const ready = models.filter((model) => model.state === "ready").length;
  const troubled = models.filter(inTrouble).length;
  return `${ready} of ${models.length} ready${troubled > 0 ? `, ${troubled} with errors` : ""}`;
}

export function showModels(models, traffic, chosen) {
  const wanted = find("#filter").value.trim().toLowerCase();
  const matching = models.filter((model) => model.name.toLowerCase().includes(wanted));
  const ordered = [...matching.filter(inTrouble), ...matching.filter((model) => !inTrouble(model))];
  const earlier = rows;
  rows = new Map();
  for (const model of ordered) {
    const key = keyOf(model);
    const row = earlier.get(key) ?? makeModelRow(model);
    fillRow(row, model, traffic.latest(key));
    row.classList.toggle("chosen", model === chosen);
    rows.set(key, row);
  }
  setChildren(table.tBodies[0], [...rows.values()]);
  table.hidden = rows.size === 0;
  find("#filter").hidden = models.length === 0;
  find("#no-models").hidden = models.length > 0;
  find("#no-match").hidden = models.length === 0 || rows.size > 0;
  setText(find("#models .summary"), models.length > 0 ? summarise(models) : "");
}
