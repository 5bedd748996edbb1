// What a deployment shows until it has a model.
import { href } from "../parts/address.js";
import { get, post } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, view, withCode } from "../parts/layout.js";
import { activity } from "../parts/runs.js";
import { complaint, empty, poll } from "../parts/states.js";
import { imports } from "./imports.js";
import { upload } from "./upload.js";

const EXAMPLE = "user,item,rating,time\nann,b17,4.5,2024-03-01\nann,b204,3,2024-03-09";

export function start({ site, signal, refresh }) {
  if (site.not_loaded) return noModel({ site, signal, refresh });
  const admin = site.scope === "admin";
  let inUse = false;

  const train = () => post(["runs"]).then(progress.reload, (error) => fill(progress, complaint(error.message)));
  const progress = activity(signal, async (state) => {
    if (!state.model_version) return training(await get(["status"]), admin && train);
    // The first model may arrive while a second file is being chosen, so the page then offers the way on and stays.
    if (!inUse && !signal.aborted) refresh();
    return h("p.notice.good", "The first model is ready. ", h("button.primary", { onclick: refresh }, "See the overview"));
  });
  const stored = admin && imports(signal, () => [progress.reload(), steps.reload()]);
  const steps = admin ? upload(site, () => [progress.reload(), stored.reload()]) : card("Upload a file", "This needs a key with the scope admin.");
  steps.addEventListener("change", () => {
    inUse = true;
  });
  return view("Load your ratings",
    "Aftertaste learns how people’s tastes change as they gain experience. It needs a file that says who rated what, how highly and when.",
    progress,
    steps,
    stored,
    card("Or use the command line", "CSV, Excel, Parquet and JSON files all work, and the usual column names are recognised.",
      h("pre", EXAMPLE),
      h("pre", "aftertaste import ratings.csv --items items.csv\naftertaste train"),
      h("p.muted", "The items file is optional: it gives items their names and categories. With no data at hand, ",
        h("code", "aftertaste demo"), " shows a simulated community."),
    ),
  );
}

function training({ ratings, last_run: run, scheduler_running: scheduled }, train) {
  if (!ratings) return null;
  const stored = `${format.plural(ratings, "rating is", "ratings are")} stored. `;
  if (run?.status === "published") return h("p.notice", stored, "The model is loading. If this lasts, the server’s log says why.");
  if (run?.reason) {
    return [
      complaint(stored, "The last run gave no model. ", withCode(run.reason)),
      train ? h(".actions", h("button.primary", { onclick: train }, "Train again")) : h("p.muted", withCode("An admin key or `aftertaste train` can start another.")),
    ];
  }
  if (scheduled) return h("p.notice", stored, "The first model trains by itself, and this page will say when it is ready.");
  return h("p.notice", stored, "No scheduler is running, so run ", h("code", "aftertaste train"), " to make the first model.");
}

export function noModel({ site, signal, refresh }) {
  poll(signal, 3000, async () => (await get(["dashboard", "site"])).model_version && refresh());
  if (site.not_loaded) return empty(h("h1", "The model is not ready"), h("p", withCode(site.not_loaded)));
  return empty(
    h("h1", "There is no model yet"),
    h("p", "This view fills in once ratings are loaded and the first model is trained."),
    h("a.button.primary", { href: href([]) }, "Load ratings"),
  );
}
