// The target plate. It is one stop for the Tab key, and the arrow keys move within it.
import { createElement, getCallClass, getCallSymbol } from "./dom.js";

const ARROW_STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const FIRST_ROW_CODE = "A".charCodeAt(0);

// A spot that was left out shows that, and not the call of its sample's other spots.
function createWells(sample, selectSample) {
  return sample.wells.flatMap(({ spot, exclusion }) => {
    const [, letter, column] = spot.match(/^([A-P])(\d{1,2})$/) ?? [];
    if (!letter) return [];
    const call = exclusion ? "invalid" : sample.call;
    const label = `${spot}, ${sample.sample_id}: ${call}${exclusion ? `, ${exclusion}` : ""}`;
    const attributes = { class: getCallClass(call), title: label, "aria-label": label, tabindex: -1, onclick: () => selectSample(sample) };
    const button = createElement("button", attributes, getCallSymbol(call));
    sample.elements.push(button);
    return [{ row: letter.charCodeAt(0) - FIRST_ROW_CODE, column: Number(column) - 1, button }];
  });
}

// Returns a list with the map, which is empty if no spectrum has a spot.
export function createPlateMap(samples, selectSample) {
  const wells = samples.flatMap((sample) => createWells(sample, selectSample));
  if (!wells.length) return [];
  const listIndexes = (key, minCount) => [...Array(Math.max(minCount, ...wells.map((well) => well[key] + 1))).keys()];
  const findWells = (row, column) => wells.filter((well) => well.row === row && well.column === column);
  const columns = listIndexes("column", 12);
  const createRow = (row) =>
    createElement("tr", {},
      createElement("th", { scope: "row" }, String.fromCharCode(FIRST_ROW_CODE + row)),
      ...columns.map((column) => createElement("td", {}, ...findWells(row, column).map((well) => well.button))));
  const header = createElement("tr", {}, createElement("td"), ...columns.map((column) => createElement("th", { scope: "col" }, String(column + 1))));
  const table = createElement("table", { class: "plate" }, header, ...listIndexes("row", 8).map(createRow));
  table.querySelector("button").tabIndex = 0;
  table.onkeydown = (event) => {
    const current = wells.find((well) => well.button === event.target);
    if (!current || !ARROW_STEPS[event.key]) return;
    event.preventDefault();
    const [rowStep, columnStep] = ARROW_STEPS[event.key];
    const [next] = columns.flatMap((index) => findWells(current.row + rowStep * (index + 1), current.column + columnStep * (index + 1)));
    if (!next) return;
    current.button.tabIndex = -1;
    next.button.tabIndex = 0;
    next.button.focus();
    next.button.click();
  };
  return [table];
}
