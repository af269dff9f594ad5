// The table of workers.

import { element, find, makeRow, setChildren, setState, setText } from "./dom.js";

const TONES = { ready: "good", unreachable: "bad" };
const table = find("#workers table");

function makeWorkerRow() {
  const row = makeRow(table);
  row.cells[1].append(element("span"));
  return row;
}

function fillRow(row, worker) {
  const [id, state, backend, place, running, pool, restarts] = row.cells;
  setText(id, worker.id);
  setState(state.firstChild, worker.state, TONES[worker.state] ?? "busy");
  setText(backend, worker.device ? `${worker.backend} (${worker.device})` : worker.backend);
  setText(place, worker.address || (worker.pid ? `process ${worker.pid}` : "no process"));
  setText(running, worker.running);
  setText(pool, worker.pool);
  setText(restarts, worker.restarts);
  return row;
}

export function showWorkers(workers) {
  const [body] = table.tBodies;
  setChildren(body, workers.map((worker, i) => fillRow(body.rows[i] ?? makeWorkerRow(), worker)));
  table.hidden = workers.length === 0;
  find("#no-workers").hidden = workers.length > 0;
  const ready = workers.filter((worker) => worker.state === "ready").length;
  const summary = workers.length > 0 ? `${ready} of ${workers.length} ready` : "";
  setText(find("#workers .summary"), summary);
}
