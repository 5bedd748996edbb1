// Requests to the API. The key travels in a header, which another site cannot make a browser send.
import { pathOf, queryOf } from "./address.js";
import { h } from "./dom.js";

export const demo = document.documentElement.dataset.demo === "true";

const STORED = "aftertaste-key";

export const key = {
  get value() {
    return sessionStorage[STORED] ?? localStorage[STORED];
  },
  keep(secret, beyondThisTab) {
    (beyondThisTab ? localStorage : sessionStorage)[STORED] = secret;
  },
  forget(reason) {
    sessionStorage.removeItem(STORED);
    localStorage.removeItem(STORED);
    dispatchEvent(new CustomEvent("signed-out", { detail: reason }));
  },
};

/** An RFC 9457 problem document, or something worded like one. */
export class Problem extends Error {
  constructor({ status, detail, columns }) {
    super(detail);
    Object.assign(this, { status, columns });
  }
}

async function request(method, path, { query, body, headers, secret = key.value, signal, read = "json" }) {
  if (path.some((segment) => segment === "." || segment === "..")) {
    throw new Problem({ status: 404, detail: "A browser cannot ask for the ids “.” and “..”. Use the API for them." });
  }
  if (!demo) headers = { ...headers, Authorization: `Bearer ${secret}` };
  const reply = await fetch(pathOf(path) + queryOf(query), { method, body, headers, signal, cache: "no-store" }).catch(() => {
    throw new Problem({ detail: "The server is not answering. Check that it is running." });
  });
  if (reply.ok) return reply[read]();
  if (reply.status === 401 && secret === key.value) key.forget("You were signed out, because your key has been revoked or is no longer valid.");
  // A proxy's error page is not JSON.
  const problem = await reply.json().catch(() => ({}));
  throw new Problem({ detail: `The server answered with status ${reply.status}.`, ...problem, status: reply.status });
}

export const get = (path, query) => request("GET", path, { query });

export const post = (path, query) => request("POST", path, { query, headers: { "Content-Type": "application/json" } });

export const send = (path, query, file, signal) =>
  request("POST", path, { query, body: file, signal, headers: { "Content-Type": "application/octet-stream" } });

export const checkKey = (secret, signal) => request("GET", ["access"], { secret, signal });

/** A plain link could not carry the key. */
export async function download(path, query, name) {
  const href = URL.createObjectURL(await request("GET", path, { query, read: "blob" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
