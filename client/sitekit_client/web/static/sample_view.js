// One sample: its score against the thresholds, its history, and its spectrum.
import { fetchJson } from "./api.js";
import { createBadge, createElement, formatProbability, formatTime, getElement } from "./dom.js";

const LEFT = 20;
const WIDTH = 600;
const TOP = 45;
const BOTTOM = 188;
const FIRST_MZ = 2000;
const BIN_WIDTH = 3;
const TICK_BINS = [0, 1000, 2000, 3000, 4000, 5000, 6000];
const MAX_LOGIT = 14;

let shownSample;

export async function showSample(sample, model) {
  shownSample = sample;
  const probability = sample.probability === null ? "" : ` probability of ${model.calls[0]} ${formatProbability(sample.probability)}`;
  getElement("sample").replaceChildren(`${sample.sample_id} `, createBadge(sample.call), probability);
  getElement("reason").textContent = sample.reason;
  showScore(sample, model);
  const notes = [
    ...(sample.ast_result ? [`AST result: ${sample.ast_result}`] : []),
    ...sample.results.map((result) => `${formatTime(result.reported_at)}: ${result.call}, by model ${result.model}${result.status === "amended" ? " (amended)" : ""}`),
    ...sample.wells.filter((well) => well.spot && well.exclusion).map((well) => `Spot ${well.spot} was left out: ${well.exclusion}`),
  ];
  getElement("history").replaceChildren(...notes.map((note) => createElement("li", {}, note)));
  for (const id of ["spectrum", "attributions"]) getElement(id).replaceChildren();
  const spectrum = await fetchJson(`/api/samples/${sample.id}/spectrum`).catch(() => undefined);
  if (sample !== shownSample) return;
  getElement("no-spectrum").hidden = spectrum !== null;
  getElement("spectrum").toggleAttribute("hidden", !spectrum);
  if (spectrum) showSpectrum(spectrum, model);
}

// The axis is the logit, on which a score of 0.97 and a threshold of 0.99 are far apart.
function showScore({ score, lower_threshold: lower, upper_threshold: upper }, { calls: [positive, negative] }) {
  getElement("score").toggleAttribute("hidden", score === null);
  getElement("score-text").hidden = score === null;
  if (score === null) return;
  const computeLogit = (value) => Math.max(-MAX_LOGIT, Math.min(MAX_LOGIT, Math.log(value / (1 - value))));
  const extent = 1.5 + Math.max(...[score, lower, upper].map((value) => Math.abs(computeLogit(value ?? 0.5))));
  const getX = (value) => LEFT + (WIDTH * (computeLogit(value) + extent)) / (2 * extent);
  const lowerX = lower === null ? LEFT : getX(Math.min(lower, upper ?? 1));
  const upperX = upper === null ? LEFT + WIDTH : getX(Math.max(upper, lower ?? 0));
  const zones = [["negative", negative, LEFT, lowerX], ["abstain", "await-ast", lowerX, upperX], ["positive", positive, upperX, LEFT + WIDTH]];
  getElement("score").replaceChildren(
    ...zones.filter(([, , start, end]) => end > start).flatMap(([style, title, start, end]) => [
      createElement("rect", { class: style, x: start, y: 22, width: end - start, height: 16 }),
      createElement("text", { x: (start + end) / 2, y: 53 }, title),
    ]),
    createElement("path", { d: `M${getX(score)} 15V42` }),
    createElement("text", { x: getX(score), y: 11 }, "score"),
  );
  const formatScore = (value) => String(Number(value.toPrecision(4)));
  const describeSide = (call, side, threshold) => (threshold === null ? `no threshold for ${call}` : `${call} needs a score ${side} the threshold ${formatScore(threshold)}`);
  getElement("score-text").textContent = `Score ${formatScore(score)}: ${describeSide(negative, "below", lower)}, and ${describeSide(positive, "above", upper)}.`;
}

function showSpectrum({ heights: encodedHeights, drivers: attributions }, { calls, is_profile: isProfile }) {
  const heights = Array.from(atob(encodedHeights), (character) => character.charCodeAt(0));
  const getX = (feature) => LEFT + (WIDTH * feature) / heights.length;
  const getY = (height) => BOTTOM - ((BOTTOM - TOP) * height) / 255;
  const bands = attributions.flatMap(({ region, effect }, rank) => {
    const style = effect > 0 ? "positive" : "negative";
    const labelLevel = attributions.filter((other) => other.region.start < region.start).length % 3;
    return [
      createElement("rect", { class: style, x: getX(region.start) - 2, y: TOP - 4, width: getX(region.stop) - getX(region.start) + 4, height: BOTTOM - TOP + 4 }),
      createElement("text", { class: style, x: getX(region.start), y: TOP - 8 - 11 * labelLevel }, String(rank + 1)),
    ];
  });
  const segments = heights.map((height, index) =>
    isProfile ? `${index ? "L" : "M"}${getX(index).toFixed(1)} ${getY(height).toFixed(1)}` : `M${getX(index)} ${BOTTOM}V${getY(height)}`);
  const ticks = (isProfile ? TICK_BINS : []).map((bin) => createElement("text", { x: getX(bin), y: 205 }, String(FIRST_MZ + BIN_WIDTH * bin)));
  getElement("spectrum").replaceChildren(...bands, createElement("path", { d: segments.join("") }), ...ticks);
  getElement("attributions").replaceChildren(
    ...attributions.map(({ name, effect }) => createElement("li", {}, `${name} points to ${calls[effect > 0 ? 0 : 1]} (${effect > 0 ? "+" : ""}${effect.toFixed(2)})`)),
  );
}
