// Talking to the device. Every request carries the key from the link.

const key = new URLSearchParams(location.search).get("key");
const UNREACHABLE = "egoscout does not answer. Start 'scout ui' again, and open its link.";

/** Empty fields are left out. */
function given(fields) {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null && value !== ""));
}

export function url(path, query = {}) {
  return `/api/${path}?${new URLSearchParams({ ...given(query), key })}`;
}

function explained(error) {
  return error.name === "AbortError" ? error : new Error(UNREACHABLE);
}

export async function request(path, { query, json, ...options } = {}) {
  const headers = { "Content-Type": "application/json" };
  if (json) Object.assign(options, { method: "POST", headers, body: JSON.stringify(given(json)) });
  const response = await fetch(url(path, query), options).catch((error) => Promise.reject(explained(error)));
  if (!response.ok) throw Object.assign(new Error((await response.text()) || UNREACHABLE), { status: response.status });
  return response;
}

export async function call(path, options) {
  return (await request(path, options)).json().catch((error) => Promise.reject(explained(error)));
}

/** Yields each line of a streamed response as it arrives. */
export async function* events(path, options) {
  const reader = (await request(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { value, done } = await reader.read().catch((error) => Promise.reject(explained(error)));
    if (done) return;
    const lines = (unread + value).split("\n");
    unread = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** Gives a function that cancels the work it last started and returns a signal for the next. */
export function latestOnly() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
