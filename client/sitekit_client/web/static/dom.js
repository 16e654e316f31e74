// Elements are built from nodes, never from markup, so users' text stays text.

const SVG_TAGS = ["path", "rect", "text"];
const CALL_STYLES = {
  MRSA: ["positive", "R"],
  resistant: ["positive", "R"],
  MSSA: ["negative", "S"],
  susceptible: ["negative", "S"],
  "await-ast": ["abstain", "?"],
  invalid: ["invalid", "×"],
};

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, attributes = {}, ...children) {
  const element = SVG_TAGS.includes(tag)
    ? document.createElementNS(getElement("spectrum").namespaceURI, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

export function showBanner(id, text) {
  const banner = getElement(id);
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = !text;
}

export const getCallClass = (call) => `call ${CALL_STYLES[call][0]}`;
export const getCallSymbol = (call) => CALL_STYLES[call][1];
export const createBadge = (call, ...suffix) => createElement("span", { class: getCallClass(call) }, call, ...suffix);
export const formatTime = (timestamp) => timestamp.slice(0, 16).replace("T", " ");
export const formatRunName = (name, id) => name || `Run ${id}`;

// A probability is never shown as a certainty.
export function formatProbability(probability) {
  if (probability === null) return "";
  if (probability > 0.999) return "> 99.9%";
  return probability < 0.001 ? "< 0.1%" : `${(100 * probability).toFixed(1)}%`;
}
