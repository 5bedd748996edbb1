// Shows the view that the address names.
import { demo, get, key } from "./parts/api.js";
import { currentRoute, href } from "./parts/address.js";
import { h } from "./parts/dom.js";
import { empty, failure, loading } from "./parts/states.js";
import { community } from "./views/community.js";
import { item } from "./views/item.js";
import { operations } from "./views/operations.js";
import { overview } from "./views/overview.js";
import { people } from "./views/people.js";
import { person } from "./views/person.js";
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
  ["operations", { view: operations, before: operations }],
]);

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let leaving = new AbortController();

async function build(route, entry, signal) {
  if (!demo && !key.value) return signIn(show);
  const site = await get(["dashboard", "site"]);
  if (!entry) return empty(h("h1", "There is no such view"), h("a", { href: href([]) }, "Go to the overview"));
  const view = site.model_version ? entry.view : (entry.before ?? noModel);
  return view({ ...route, site, signal, refresh: () => show({ quietly: true }) });
}

async function show({ quietly = false, focus = false } = {}) {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const route = currentRoute();
  const entry = VIEWS.get(route.id === undefined ? route.name : `${route.name}/ID`);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${entry?.tab ?? route.name}` ? "page" : null;
  }
  main.ariaBusy = true;
  if (!quietly) main.replaceChildren(loading());
  const content = await build(route, entry, signal).catch((error) => failure(error, show, "h1"));
  if (signal.aborted) return;
  main.replaceChildren(content);
  main.ariaBusy = null;
  signOut.hidden = demo || !key.value;
  document.title = `${main.querySelector("h1").textContent} · Aftertaste`;
  if (!quietly) scrollTo(0, 0);
  (main.querySelector("[autofocus]") ?? (focus ? main : null))?.focus({ preventScroll: true });
}

addEventListener("hashchange", () => show({ focus: true }));
addEventListener("signed-out", () => show());
signOut.onclick = () => key.forget();
document.getElementById("skip").onclick = () => main.focus();
show();
