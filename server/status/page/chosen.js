// One model up close: its partitions, as the server draws them, and its own traffic.

import { addCharts } from "./charts.js";
import { find, setText } from "./dom.js";
import { explainState } from "./models.js";
import { ask } from "./server.js";
import { keyOf } from "./traffic.js";

const drawCharts = addCharts(find("#chosen .charts"));
// The model whose plan belongs on the page, and the picture that is there.
let planKey = null;
let picture = "";

// The one that the address names, else that model's newest version, else any that serves.
export function choose(models) {
  const key = location.hash.slice(1);
  const namesake = (model) => keyOf(model).split("/")[0] === key.split("/")[0];
  return (
    models.find((model) => keyOf(model) === key) ??
    models.findLast(namesake) ??
    models.find((model) => model.serving)
  );
}

function showPicture(svg) {
  if (svg === picture) return;
  picture = svg;
  const parsed = svg && new DOMParser().parseFromString(svg, "image/svg+xml");
  find("#plan").replaceChildren(...(parsed ? [parsed.documentElement] : []));
}

// Plans change as workers come and go, so it is asked for each time.
async function showPlan(key) {
  if (key !== planKey) showPicture("");
  planKey = key;
  if (key === null) return;
  const reply = await ask(`plan/${key}`);
  if (key === planKey && reply.status === 200) showPicture(reply.text);
}

function noteOn(model) {
  const steps = model.serving?.steps ?? [];
  const ensemble = steps.length > 0 && `An ensemble, with the steps: ${steps.join(", ")}`;
  const loading = model.state === "loading" && "It is loading.";
  return [loading, explainState(model), ensemble].filter(Boolean).join("\n");
}

export function showChosen(model, traffic) {
  find("#chosen").hidden = !model;
  showPlan(model?.serving?.partitions > 0 ? keyOf(model) : null);
  if (!model) return;
  setText(find("#chosen-name"), model.name);
  setText(find("#chosen-note"), noteOn(model));
  find("#chosen .charts").hidden = !model.serving;
  drawCharts(traffic.history(keyOf(model)));
}
