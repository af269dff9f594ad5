// Asks for a snapshot every second, and shows it or why there is none.

import { addCharts } from "./charts.js";
import { choose, showChosen } from "./chosen.js";
import { find, setState, setText } from "./dom.js";
import { formatUptime } from "./format.js";
import { showModels } from "./models.js";
import { ask, forgetToken, hasToken, keepToken } from "./server.js";
import { OVERALL, Traffic } from "./traffic.js";
import { showWorkers } from "./workers.js";

const PAUSE_MS = 1000;

const traffic = new Traffic();
const drawOverall = addCharts(find("#overall"));
let snapshot = null;
let answeredAt = null;

function showHealth(text, tone) {
  setState(find("#health"), text, tone);
  document.title = `${text} · Sennit at ${location.host}`;
}

// An empty text ends it. What was last known stays, dimmed.
function showOutage(text) {
  setText(find("#outage"), text);
  find("#outage").hidden = !text;
  find("main").classList.toggle("stale", Boolean(text));
}

function render() {
  if (!snapshot) return;
  const chosen = choose(snapshot.models);
  drawOverall(traffic.history(OVERALL));
  showModels(snapshot.models, traffic, chosen);
  showChosen(chosen, traffic);
  showWorkers(snapshot.workers);
}

function onSnapshot(next) {
  snapshot = next;
  answeredAt = new Date();
  traffic.add(snapshot);
  showOutage("");
  showHealth(...(snapshot.ready ? ["Ready", "good"] : ["Not ready", "busy"]));
  setText(find("#version"), `${snapshot.version}, up ${formatUptime(snapshot.uptime)}`);
  find("#sign-in").hidden = true;
  find("#forget").hidden = !hasToken();
  find("main").hidden = false;
  render();
}

// Loading the page afresh leaves nothing of what the token showed.
function signOut() {
  forgetToken();
  location.reload();
}

function onRefusal() {
  if (snapshot) return signOut();
  showOutage("");
  showHealth("Token needed", "idle");
  if (hasToken()) setText(find("#refusal"), "The server does not know that token.");
  forgetToken();
  find("#sign-in").hidden = false;
  find("#token").focus();
}

function onOutage(status) {
  traffic.interrupt();
  const cause = status ? `Unexpected reply: HTTP ${status}.` : "The server does not answer.";
  const age = answeredAt ? ` This is the state at ${answeredAt.toLocaleTimeString()}.` : "";
  showHealth("Unreachable", "bad");
  showOutage(`${cause}${age} Trying again…`);
}

// A proxy may answer in the server's place, with a page of its own.
function parseSnapshot(reply) {
  try {
    return reply.status === 200 && JSON.parse(reply.text);
  } catch {
    return null;
  }
}

// Goes on until a token is needed.
async function follow() {
  const reply = await ask("snapshot");
  if (reply.status === 401) return onRefusal();
  setTimeout(follow, PAUSE_MS);
  const next = parseSnapshot(reply);
  return next ? onSnapshot(next) : onOutage(reply.status);
}

find("#sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(find("#token").value.trim());
  event.target.reset();
  event.target.hidden = true;
  follow();
});
find("#forget").addEventListener("click", signOut);
find("#filter").addEventListener("input", render);
addEventListener("hashchange", () => {
  render();
  find("#chosen").scrollIntoView({ block: "nearest" });
});
follow();
