// Throughput and latency over time.

import { element, find, setText } from "./dom.js";
import { formatLatency, formatNumber } from "./format.js";
import { HISTORY_SECONDS } from "./traffic.js";

// In seconds. A young history fills more of a shorter span.
const SPANS = [HISTORY_SECONDS / 4, HISTORY_SECONDS / 2, HISTORY_SECONDS];

// The lowest top of a scale, at or above `value`, whose half is a round number too.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= value);
}

// The plot is 100 by 100. A stretch starts with a line of no length, which shows as a dot.
function outline(points, field, top, span) {
  const steps = points.map((point, i) => {
    if (point[field] === null) return "";
    const place = `${100 * (1 - point.age / span)} ${100 * (1 - point[field] / top)}`;
    return i === 0 || points[i - 1][field] === null ? `M${place}h0` : `L${place}`;
  });
  return steps.join("");
}

// Returns the function that draws a history. Each of `series` is [field, label].
function addChart(parent, { title, series, format, emptyTop }) {
  const figure = find("#chart").content.firstElementChild.cloneNode(true);
  setText(find("h2", figure), title);
  const plot = find("svg", figure);
  const lines = series.map(([field, label]) => {
    const [entry, value] = [element("div", field), element("dd")];
    entry.append(element("dt", "", label), value);
    find("dl", figure).append(entry);
    const path = document.createElementNS(plot.namespaceURI, "path");
    path.classList.add(field);
    // The first series lies on top.
    plot.firstElementChild.after(path);
    return { field, value, path };
  });
  parent.append(figure);

  return (points) => {
    const highest = Math.max(...lines.flatMap(({ field }) => points.map((point) => point[field])));
    const top = roundUp(highest || emptyTop);
    const span = SPANS.find((seconds) => seconds >= points[0].age);
    setText(find(".times span", figure), `${span} s ago`);
    const [topLabel, middleLabel] = find(".scale", figure).children;
    setText(topLabel, format(top));
    setText(middleLabel, format(top / 2));
    for (const { field, value, path } of lines) {
      setText(value, format(points.at(-1)[field]));
      path.setAttribute("d", outline(points, field, top, span));
    }
  };
}

// Returns the function that draws a history in both.
export function addCharts(parent) {
  const charts = [
    addChart(parent, {
      title: "Requests/s",
      series: [["rate", "Succeeded"], ["failureRate", "Failed"]],
      format: formatNumber,
      emptyTop: 10,
    }),
    addChart(parent, {
      title: "Latency",
      series: [["median", "Median"], ["p99", "p99"]],
      format: formatLatency,
      emptyTop: 0.01,
    }),
  ];
  return (points) => charts.forEach((draw) => draw(points));
}
