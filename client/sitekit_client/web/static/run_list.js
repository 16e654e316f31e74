// Today's runs, or the runs and samples that a search finds.
import { fetchJson } from "./api.js";
import { createElement, formatRunName, formatTime, getElement } from "./dom.js";

const createItem = (path, title, detail) => createElement("li", {}, createElement("a", { href: path }, title), ` ${detail}`);

// Returns the id of today's newest run, unless a search is shown.
export async function refreshRunList() {
  const text = getElement("search").value;
  const { runs, samples } = await fetchJson(`/api/search?${new URLSearchParams({ text })}`);
  if (text !== getElement("search").value) return undefined;
  const items = [
    ...runs.map((run) => createItem(`/runs/${run.id}`, formatRunName(run.name, run.id), `${run.sample_count} samples, ${formatTime(run.reported_at)}`)),
    ...samples.map((sample) =>
      createItem(`/runs/${sample.run_id}/samples/${sample.id}`, sample.sample_id, `in ${formatRunName(sample.run, sample.run_id)}, ${formatTime(sample.reported_at)}`)),
  ];
  getElement("runs-heading").textContent = text ? "Search results" : "Today's runs";
  getElement("runs").replaceChildren(...(items.length ? items : [createElement("li", {}, text ? "Nothing matches." : "None yet.")]));
  return text ? undefined : runs[0]?.id;
}
