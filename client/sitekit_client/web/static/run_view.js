// One run: its table of calls, and which sample is selected.
import { createBadge, createElement, formatProbability, formatRunName, formatTime, getCallSymbol, getElement } from "./dom.js";
import { createPlateMap } from "./plate_map.js";
import { showSample } from "./sample_view.js";

const collator = new Intl.Collator(undefined, { numeric: true });

let shownContent;
let sortOrder = { key: "spot", direction: 1 };

export function hideRun() {
  shownContent = undefined;
  getElement("results").hidden = true;
}

export function showRun(run, selectedId, model) {
  // An unchanged run is not drawn again, so that polling keeps the focus.
  const content = JSON.stringify([run, selectedId]);
  if (content === shownContent) return;
  shownContent = content;
  const rows = run.samples.map((sample) => ({ ...sample, ...sample.results.at(-1), elements: [] }));
  const markSelected = (row) => {
    for (const element of document.querySelectorAll(".selected")) element.classList.remove("selected");
    for (const element of row.elements) element.classList.add("selected");
    showSample(row, model);
  };
  const selectSample = (row) => {
    history.replaceState(null, "", `/runs/${run.id}/samples/${row.id}`);
    shownContent = JSON.stringify([run, row.id]);
    markSelected(row);
  };
  const name = formatRunName(run.name, run.id);
  const firstReport = rows.map((row) => row.results[0].reported_at).sort()[0];
  document.title = `${name} · sitekit`;
  getElement("run-name").textContent = `${name}, first reported ${formatTime(firstReport)}`;
  const sortedRows = showTable(rows, selectSample, model);
  getElement("plate").replaceChildren(...createPlateMap(rows, selectSample));
  const countCalls = (call) => rows.filter((row) => row.call === call).length;
  getElement("counts").replaceChildren(...model.calls.map((call) => createBadge(call, ` (${getCallSymbol(call)}): ${countCalls(call)}`)));
  getElement("download").href = `/api/runs/${run.id}/csv`;
  getElement("results").hidden = false;
  markSelected(rows.find((row) => row.id === selectedId) ?? sortedRows[0]);
}

function createCells(row, selectSample, model) {
  const openSample = () => {
    selectSample(row);
    getElement("sample").scrollIntoView({ block: "nearest" });
  };
  const earlierCalls = new Set(row.results.map((result) => result.call).filter((call) => call !== row.call));
  const isDiscordant = row.ast_result && row.results.some(({ call }) => call !== row.ast_result && model.calls.slice(0, 2).includes(call));
  return {
    sample_id: [createElement("button", { onclick: openSample }, row.sample_id || "(no id)")],
    call: [createBadge(row.call), earlierCalls.size ? ` amended, was ${[...earlierCalls].join(", ")}` : ""],
    probability: [formatProbability(row.probability)],
    ast_result: [isDiscordant ? createElement("b", { class: "discordant" }, `${row.ast_result}, discordant`) : (row.ast_result ?? "")],
    spot: [row.spot],
    acquired: [formatTime(row.acquired)],
    reason: [row.reason],
  };
}

// Returns the rows in the order shown.
function showTable(rows, selectSample, model) {
  const titles = { sample_id: "Sample", call: "Call", probability: `P(${model.calls[0]})`, ast_result: "AST", spot: "Spot", acquired: "Acquired", reason: "Reason" };
  const table = getElement("calls");
  for (const row of rows) {
    const cells = Object.values(createCells(row, selectSample, model));
    row.elements.push(createElement("tr", {}, ...cells.map((children) => createElement("td", {}, ...children))));
  }
  const headings = new Map();
  const sortRows = () => {
    const { key, direction } = sortOrder;
    const compareValues = key === "probability" ? (first, second) => (first ?? -1) - (second ?? -1) : collator.compare;
    const sortedRows = rows.toSorted((first, second) => direction * compareValues(first[key], second[key]));
    for (const heading of headings.values()) heading.removeAttribute("aria-sort");
    headings.get(key).setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    table.tBodies[0].replaceChildren(...sortedRows.map((row) => row.elements[0]));
    return sortedRows;
  };
  for (const [key, title] of Object.entries(titles)) {
    const toggleOrder = () => {
      sortOrder = { key, direction: sortOrder.key === key ? -sortOrder.direction : 1 };
      sortRows();
    };
    headings.set(key, createElement("th", { scope: "col" }, createElement("button", { onclick: toggleOrder }, title)));
  }
  table.tHead.rows[0].replaceChildren(...headings.values());
  return sortRows();
}
