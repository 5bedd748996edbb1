// Shows the view that the address names.
import { checkKey, demo, get, key } from "./parts/api.js";
import { currentRoute, href } from "./parts/address.js";
import { h } from "./parts/dom.js";
import { leavePosition } from "./parts/scrolling.js";
import { empty, failure, loading, poll } from "./parts/states.js";
import { community } from "./views/community.js";
import { item } from "./views/item.js";
import { operations } from "./views/operations.js";
import { overview } from "./views/overview.js";
import { people } from "./views/people.js";
import { person } from "./views/person.js";
import { results } from "./views/results.js";
import { signIn } from "./views/sign-in.js";
import { noModel, start } from "./views/start.js";
import { tastes } from "./views/tastes.js";
import { tryIt } from "./views/try-it.js";

// `before` stands in until there is a model, and `tab` is the link that the menu marks.
const VIEWS = new Map([
  ["", { view: overview, before: start }],
  ["people", { view: people }],
  ["people/ID", { view: person }],
  ["tastes", { view: tastes }],
  ["items/ID", { view: item, tab: "tastes" }],
  ["community", { view: community }],
  ["try", { view: tryIt }],
  ["results", { view: results, before: results }],
  ["operations", { view: operations, before: operations }],
]);

const [PULSE, NO_PULSE] = [4000, 10_000];

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let leaving = new AbortController();

async function build(route, entry, signal, reason) {
  if (!demo && !key.value) return signIn(show, reason);
  const site = await get(["dashboard", "site"]);
  if (!entry) return empty(h("h1", "There is no such view"), h("a", { href: href([]) }, "Go to the overview"));
  const view = site.model_version ? entry.view : (entry.before ?? noModel);
  return view({ ...route, site, signal, refresh: () => show({ quietly: true }) });
}

async function show({ quietly = false, focus = false, reason } = {}) {
  const restorePosition = leavePosition();
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const route = currentRoute();
  const entry = VIEWS.get(route.id === undefined ? route.name : `${route.name}/ID`);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${entry?.tab ?? route.name}` ? "page" : null;
  }
  main.ariaBusy = true;
  if (!quietly) main.replaceChildren(loading());
  const content = await build(route, entry, signal, reason).catch((error) => failure(error, () => show({ focus: true }), "h1"));
  if (signal.aborted) return;
  main.replaceChildren(content);
  main.ariaBusy = null;
  signOut.hidden = demo || !key.value;
  document.title = `${main.querySelector("h1").textContent} · Aftertaste`;
  restorePosition(signal);
  (main.querySelector("[autofocus]") ?? (focus ? main : null))?.focus({ preventScroll: true });
}

/** A view that is left open must not look alive when the server is not. */
async function checkServer() {
  const outage = document.getElementById("outage");
  const trouble = (demo || key.value) && await checkKey(key.value, AbortSignal.timeout(NO_PULSE)).then(() => null, (error) => error);
  const text = trouble && trouble.status !== 401 ? `${trouble.message} What you see may be out of date.` : "";
  if (outage.textContent !== text) outage.textContent = text;
}

poll(null, PULSE, checkServer);
addEventListener("hashchange", () => show({ focus: true }));
addEventListener("signed-out", ({ detail: reason }) => show({ reason }));
signOut.onclick = () => key.forget();
document.getElementById("skip").onclick = () => main.focus();
show();
