// Choosing, dropping and sending files. A file is a pair of its relative path and its `File`.
import { postForm } from "./api.js";
import { getElement, showBanner } from "./dom.js";

const identificationsInput = getElement("identifications");
const repeatButton = getElement("repeat-upload");
const progressBar = getElement("progress");
const statusLine = getElement("status");

let lastFiles = [];

function requireSendable(files, model) {
  const formatMegabytes = (byteCount) => `${Math.ceil(byteCount / 1e6)} MB`;
  const byteCount = files.reduce((total, [, file]) => total + file.size, 0);
  if (!files.length) throw new Error("The folder is empty, so nothing was sent.");
  if (byteCount > model.max_upload_bytes) {
    throw new Error(`The upload is too large: ${formatMegabytes(byteCount)}, and the limit is ${formatMegabytes(model.max_upload_bytes)}. Send one run at a time.`);
  }
  if (files.length > model.max_upload_files) {
    throw new Error(`The upload has ${files.length} files, and the limit is ${model.max_upload_files}. Send one run at a time.`);
  }
}

function showProgress(share) {
  if (share < 1) progressBar.value = share;
  else progressBar.removeAttribute("value");
  statusLine.textContent = share < 1 ? "Uploading…" : "Reading the spectra…";
}

function describeResponse(response, model) {
  const runCount = response.run_ids.length;
  let species = "without identifications, so no species is confirmed";
  if (response.identifications !== null) species = `with the identifications in ${response.identifications}`;
  else if (model.species_confirmed || !model.is_profile) species = "without identifications";
  const unread = response.unread_files.map(({ source, reason }) => `${source} (${reason})`);
  return [
    `${response.predictions.length} samples${runCount > 1 ? ` in ${runCount} runs` : ""}, by model ${response.model}, ${species}.`,
    unread.length ? `Not read: ${unread.join(", ")}.` : "",
  ].join(" ").trim();
}

function setBusy(isBusy) {
  progressBar.hidden = !isBusy;
  for (const control of getElement("drop").querySelectorAll("button, input")) control.disabled = isBusy;
  // Identifications belong to one upload, because spot names recur on the next plate.
  identificationsInput.value = "";
  repeatButton.hidden = true;
}

async function uploadFiles(filesPromise, { getModel, onStart, onResults }) {
  if (!progressBar.hidden) return showBanner("error", "An upload is in progress, so those files were not sent. Drop them again when it has finished.");
  const [identifications] = identificationsInput.files;
  lastFiles = [];
  onStart();
  showBanner("error", "");
  setBusy(true);
  try {
    const [files, model] = await Promise.all([filesPromise, getModel()]);
    requireSendable(identifications && files.length ? [...files, ["", identifications]] : files, model);
    const form = new FormData();
    for (const [path, file] of files) form.append("files", file, path);
    if (identifications) form.append("identifications", identifications);
    const response = await postForm("/api/predict", form, showProgress);
    if (!response.run_ids.length) throw new Error(`Nothing was logged: ${response.predictions[0].reason}.`);
    await onResults(response.run_ids[0]);
    statusLine.textContent = describeResponse(response, model);
    lastFiles = response.identifications === null ? files : [];
  } catch (error) {
    statusLine.textContent = identifications ? `${identifications.name} was not used. Choose it again with its plate.` : "";
    showBanner("error", error.message);
  } finally {
    setBusy(false);
  }
}

async function listEntryFiles(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...callbacks) => entry.file(...callbacks))]];
  const reader = entry.createReader();
  const readBatch = () => new Promise((...callbacks) => reader.readEntries(...callbacks));
  const files = [];
  for (let batch = await readBatch(); batch.length; batch = await readBatch()) {
    files.push(...(await Promise.all(batch.map(listEntryFiles))).flat());
  }
  return files;
}

function listDroppedFiles(item) {
  const entry = item.webkitGetAsEntry();
  const file = item.getAsFile();
  return entry ? listEntryFiles(entry) : [[file.name, file]];
}

export function enableUploads(callbacks) {
  for (const id of ["directory", "files"]) {
    const input = getElement(id);
    getElement(`choose-${id}`).onclick = () => input.click();
    input.onchange = () => {
      uploadFiles([...input.files].map((file) => [file.webkitRelativePath || file.name, file]), callbacks);
      input.value = "";
    };
  }
  // A browser reports an empty folder as it does a cancelled dialog.
  getElement("directory").oncancel = () => showBanner("error", "Nothing was sent: no folder was chosen, or it is empty.");
  identificationsInput.onchange = () => (repeatButton.hidden = !(identificationsInput.files.length && lastFiles.length));
  repeatButton.onclick = () => uploadFiles(lastFiles, callbacks);
  document.ondragover = (event) => {
    event.preventDefault();
    getElement("drop").classList.add("dragging");
  };
  document.ondragleave = () => getElement("drop").classList.remove("dragging");
  document.ondrop = (event) => {
    event.preventDefault();
    getElement("drop").classList.remove("dragging");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    if (items.length) uploadFiles(Promise.all(items.map(listDroppedFiles)).then((lists) => lists.flat()), callbacks);
  };
}
