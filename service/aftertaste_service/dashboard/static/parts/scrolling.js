// Back and Forward return to where a view was left. The browser cannot do it, since views arrive after it has tried.
import { settled } from "./states.js";

const positions = new Map();
let entry;

history.scrollRestoration = "manual";

/** Call it as the address changes. It returns what to call once the new view is on the page. */
export function leavePosition() {
  positions.set(entry, scrollY);
  if (!history.state) history.replaceState(Math.random(), "");
  entry = history.state;
  const position = positions.get(entry);
  return async (signal) => {
    scrollTo(0, position ?? 0);
    if (!position) return;
    await settled();
    if (!signal.aborted) scrollTo(0, position);
  };
}
