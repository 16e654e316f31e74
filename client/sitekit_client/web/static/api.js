// Requests to the server, with errors that name their cause.

const UNREACHABLE_MESSAGE = "The server does not answer, so this page may be out of date.";

function createStatusError(status, body) {
  if (status === 401) return new Error("The token is wrong or has changed. Reload the page, and enter the current token.");
  return new Error(typeof body?.detail === "string" ? body.detail : `The server answered with status ${status}.`);
}

export async function fetchJson(path) {
  const response = await fetch(path).catch(() => Promise.reject(new Error(UNREACHABLE_MESSAGE)));
  const body = await response.json().catch(() => null);
  if (!response.ok) throw createStatusError(response.status, body);
  return body;
}

// `onProgress` gets the share that has been sent. `fetch` cannot report that.
export function postForm(path, form, onProgress) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const request = new XMLHttpRequest();
  request.open("POST", path);
  request.responseType = "json";
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  request.onload = () => (request.status === 200 ? resolve(request.response) : reject(createStatusError(request.status, request.response)));
  request.onerror = () => reject(new Error("The upload failed, because the server did not answer."));
  request.send(form);
  return promise;
}
