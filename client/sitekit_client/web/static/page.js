// The page's address, the model's card, and polling for changes.
import { fetchJson } from "./api.js";
import { createElement, getElement, showBanner } from "./dom.js";
import { refreshRunList } from "./run_list.js";
import { hideRun, showRun } from "./run_view.js";
import { enableUploads } from "./upload.js";

const POLL_MILLISECONDS = 2000;

let model;
let showsNewestRun = location.pathname === "/";
let renderCount = 0;

function showModel() {
  getElement("site").textContent = model.site;
  getElement("model").textContent = `${model.target}. Model ${model.version}, made on ${model.created.slice(0, 10)}`;
  const limits = model.alarm ? [] : model.limits;
  getElement("limits").replaceChildren(...limits.map((limit) => createElement("li", {}, limit)));
  showBanner("alarm", model.alarm);
  showBanner("notice", model.notice);
}

async function renderLocation() {
  const renderNumber = ++renderCount;
  const newestRunId = await refreshRunList();
  const [, runId = showsNewestRun ? newestRunId : undefined, sampleId] = location.pathname.match(/^\/runs\/(\d+)(?:\/samples\/(\d+))?/) ?? [];
  try {
    const run = runId && (await fetchJson(`/api/runs/${runId}`));
    if (renderNumber !== renderCount) return;
    if (run) showRun(run, Number(sampleId), model);
    else hideRun();
  } catch (error) {
    hideRun();
    showBanner("error", error.message);
  }
}

async function navigateTo(path) {
  showsNewestRun = false;
  if (path !== location.pathname) history.pushState(null, "", path);
  await renderLocation();
}

// Earlier calls must never appear to belong to a new upload, even if it fails.
function clearResults() {
  showsNewestRun = false;
  renderCount++;
  if (location.pathname !== "/") history.pushState(null, "", "/");
  hideRun();
}

async function pollServer() {
  try {
    const previousRevision = model?.log_revision;
    model = await fetchJson("/api/model");
    showModel();
    if (model.log_revision !== previousRevision) await renderLocation();
    showBanner("connection", "");
  } catch (error) {
    if (model) model.log_revision = undefined;
    showBanner("connection", error.message);
  }
  setTimeout(pollServer, POLL_MILLISECONDS);
}

const showError = (error) => showBanner("error", error.message);

history.replaceState(null, "", location.pathname); // removes the token
window.onpopstate = () => renderLocation().catch(showError);
getElement("search").oninput = () => refreshRunList().catch(showError);
getElement("runs").onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  showBanner("error", "");
  getElement("status").textContent = "";
  navigateTo(link.pathname).catch(showError);
};
enableUploads({ getModel: async () => model ?? fetchJson("/api/model"), onStart: clearResults, onResults: (runId) => navigateTo(`/runs/${runId}`) });
pollServer();
