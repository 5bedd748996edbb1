// Loading, empty and failed: what stands in for content.
import { h, refill } from "./dom.js";

export const loading = () => h("p.loading", { role: "status" }, "Loading…");
export const empty = (...content) => h(".empty", content);
export const notice = (...content) => h("p.notice", content);
export const complaint = (...content) => h("p.notice.bad", { role: "alert" }, content);

export function failure(error, retry, heading = "strong") {
  if (!("status" in error)) console.error(error); // the dashboard's own fault, not a reply
  const missing = error.status === 404;
  return h(".empty", { role: "alert" },
    h(heading, missing ? "Not found" : "This could not be shown"),
    h("p", error.message),
    !missing && h("button", { onclick: () => retry() }, "Try again"),
  );
}

/** A part of a view that loads by itself. `reload()` keeps the old content until the new is ready; the latest call wins. */
export function region(load) {
  const element = h(".region", { tabIndex: -1 }, loading());
  let latest = 0;
  const retry = () => {
    element.focus();
    element.reload();
  };
  element.reload = async () => {
    const call = ++latest;
    element.ariaBusy = true;
    const content = await load().catch((error) => failure(error, retry));
    if (call !== latest) return;
    refill(element, content);
    element.ariaBusy = null;
  };
  element.reload();
  return element;
}

/** A region that is drawn again whenever the reply of `read` has changed, until the view is left. */
export function following(signal, read, draw, milliseconds = 2000) {
  let shown;
  const element = region(async () => {
    shown = undefined;
    const state = await read();
    const content = await draw(state);
    shown = JSON.stringify(state);
    return content;
  });
  poll(signal, milliseconds, async () => !element.ariaBusy && JSON.stringify(await read()) !== shown && element.reload());
  return element;
}

/** Resolves once no part of the view is waiting for the server. Charts may still be drawing. */
export async function settled() {
  while (document.querySelector("main[aria-busy], .region[aria-busy]")) await new Promise(requestAnimationFrame);
}

/** Calls `check` after each wait until the view is left. A failed check is tried again, as the server may be restarting. */
export async function poll(signal, milliseconds, check) {
  for (;;) {
    await new Promise((wake) => setTimeout(wake, milliseconds));
    if (signal?.aborted) return;
    if (!document.hidden) await check().catch(() => {});
  }
}
