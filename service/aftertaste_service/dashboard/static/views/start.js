// What a deployment shows until it has a model.
import { href } from "../parts/address.js";
import { get } from "../parts/api.js";
import { h, refill } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, view, withCode } from "../parts/layout.js";
import { complaint, empty, poll } from "../parts/states.js";
import { upload } from "./upload.js";

const EXAMPLE = "user,item,rating,time\nann,b17,4.5,2024-03-01\nann,b204,3,2024-03-09";

export async function start({ site, signal, refresh }) {
  if (site.not_loaded) return noModel({ site, signal, refresh });
  const progress = h(".region", { role: "status" });
  let shown;
  async function update() {
    const status = await get(["status"]);
    if (status.model_version || shown === "ready") return status;
    const summary = JSON.stringify([status.ratings, status.last_run?.id, status.scheduler_running]);
    if (summary !== shown) refill(progress, training(status));
    shown = summary;
    return status;
  }
  await update();
  const steps = site.scope === "admin" ? upload(site, update) : card("Upload a file", "This needs a key with the scope admin.");
  let inUse = false;
  steps.addEventListener("change", () => (inUse = true));
  // The first model may arrive while a second file is being chosen, so the page then offers the way on and stays.
  poll(signal, () => 2000, async () => {
    if (shown === "ready" || !(await update()).model_version) return;
    shown = "ready";
    if (!inUse) return refresh();
    refill(progress, h("p.notice.good", "The first model is ready. ", h("button.primary", { onclick: refresh }, "See the overview")));
  });
  return view("Load your ratings",
    "Aftertaste learns how people’s tastes change as they gain experience. It needs a file that says who rated what, how highly and when.",
    progress,
    columns(steps,
      card("Or use the command line", "CSV, Excel, Parquet and JSON files all work, and the usual column names are recognised.",
        h("pre", EXAMPLE),
        h("pre", "aftertaste import ratings.csv --items items.csv\naftertaste train"),
        h("p.muted", "The items file is optional: it gives items their names and categories. With no data at hand, ",
          h("code", "aftertaste demo"), " shows a simulated community."),
      ),
    ),
  );
}

function training({ ratings, last_run: run, scheduler_running: scheduled }) {
  if (!ratings) return null;
  const stored = `${format.plural(ratings, "rating is", "ratings are")} stored. `;
  if (run?.status === "published") return h("p.notice", stored, "The model is loading. If this lasts, the server’s log says why.");
  if (run?.reason) return complaint(stored, "The last run gave no model. ", run.reason);
  if (scheduled) return h("p.notice", stored, "The first model trains by itself, and this page will say when it is ready.");
  return h("p.notice", stored, "No scheduler is running, so run ", h("code", "aftertaste train"), " to make the first model.");
}

export function noModel({ site, signal, refresh }) {
  poll(signal, () => 3000, async () => (await get(["dashboard", "site"])).model_version && refresh());
  if (site.not_loaded) return empty(h("h1", "The model is not ready"), h("p", withCode(site.not_loaded)));
  return empty(
    h("h1", "There is no model yet"),
    h("p", "This view fills in once ratings are loaded and the first model is trained."),
    h("a.button.primary", { href: href([]) }, "Load ratings"),
  );
}
