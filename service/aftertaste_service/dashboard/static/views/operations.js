import { get, post } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { confirmed } from "../parts/controls.js";
import { fill, h, refill } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, facts, table, view } from "../parts/layout.js";
import { held, lastRun, nextRun, outcome, underWay, when } from "../parts/runs.js";
import { complaint, empty, poll, region } from "../parts/states.js";
import { upload } from "./upload.js";

const RUNS_LISTED = 15;
const CAUSES = { manual: "Command line", request: "Train now", schedule: "Schedule", first: "First ratings" };

export function operations({ site, signal }) {
  if (site.scope !== "admin") {
    return empty(h("h1", "Operations needs an admin key"), h("p", `Yours has the scope ${site.scope}. Sign out, and sign in with an admin key.`));
  }
  const [message, progress] = [h(".region"), h(".region", { role: "status" })];
  const newest = async () => (await get(["runs"], { limit: 1 })).runs[0];
  let [latest, scheduled] = [undefined, true];

  async function act(path) {
    fill(message);
    await post(path).catch((error) => fill(message, complaint(error.message)));
    await state.reload();
    message.firstChild?.scrollIntoView({ block: "center" });
  }

  const state = region(async () => {
    const [status, { models }, { runs }, { figure }] = await Promise.all([
      get(["status"]), get(["models"]), get(["runs"], { limit: RUNS_LISTED }), get(["dashboard", "runs"]),
    ]);
    [latest, scheduled] = [runs[0], status.scheduler_running];
    refill(progress, activity(latest, scheduled));
    const live = models.find((model) => model.live);
    return [
      status.held && held(),
      card("Training", null,
        facts(["Live model", live ? `Version ${live.version}` : "None", `${format.plural(status.ratings, "rating")} stored`], lastRun(status), nextRun(status)),
        h(".actions",
          h("button.primary", { id: "train", disabled: !status.ratings, onclick: () => act(["runs"]) }, "Train now"),
          h("button", { id: "roll-back", disabled: models.length < 2, onclick: () => rollBack(act) }, "Roll back"),
          !status.ratings && h("span.muted", "Upload some ratings first."),
        ),
        message,
        progress,
      ),
      runs.length > 0 && [
        columns(
          card("Error over time", "Mean squared error on held-out ratings. Lower is better.",
            figure ? chart(figure) : h("p.muted", "No run has had enough ratings to measure it.")),
          card("Models", "Those that are kept, newest first.", models.length ? modelTable(models, status.held, act) : h("p.muted", "None yet.")),
        ),
        card("Runs", runs.length === RUNS_LISTED && `The latest ${RUNS_LISTED}.`, runTable(runs)),
      ],
    ];
  });

  poll(signal, () => (underWay(latest) ? 500 : 3000), async () => {
    const run = await newest();
    if (run?.id !== latest?.id || run?.status !== latest?.status) await state.reload();
    else if (run?.status === "running" && run.progress !== latest.progress) refill(progress, activity((latest = run), scheduled));
  });
  return view("Operations", "Train, choose the live model, and load more data.", state, upload(site, state.reload));
}

function activity(run, scheduled) {
  if (!underWay(run)) return null;
  if (run.status === "running") return h("label.field", h("span", `Run ${run.id}: ${run.stage ?? "Starting"}`), h("progress", { value: run.progress ?? 0 }));
  return h("p.notice", `Run ${run.id} is waiting. `,
    !scheduled && ["No scheduler is running: start ", h("code", "aftertaste schedule"), ", or run ", h("code", "aftertaste train"), "."]);
}

async function rollBack(act) {
  const consequence = "The model that was live before this one serves again. New models are then held back until you promote one.";
  if (await confirmed("Roll back?", consequence, "Roll back")) await act(["models", "rollback"]);
}

function modelTable(models, onHold, act) {
  async function promote({ version, reason }) {
    const consequence = `It serves within seconds, and later runs publish as usual. ${reason ? `Its run did not publish it: ${reason}` : ""}`;
    if (await confirmed(`Promote version ${version}?`, consequence, "Promote")) await act(["models", version, "promote"]);
  }
  const button = (model) =>
    h("button.small", { id: `promote-${model.version}`, ariaLabel: `Promote version ${model.version}`, onclick: () => promote(model) }, "Promote");
  return table("Models", models, {
    Version: ({ version, live }) => [`${version} `, live && h("span.outcome.published", "Live")],
    Trained: ({ created_at: time }) => when(time),
    "#Error": ({ metrics }) => format.error(metrics?.mse),
    // Promoting the live model is how a hold is lifted without changing it.
    "#Action": (model) => (!model.live || onHold) && button(model),
  });
}

const runTable = (runs) => table("Runs", runs, {
  Run: ({ id }) => id,
  Began: (run) => when(run.started_at ?? run.requested_at),
  Cause: ({ cause }) => CAUSES[cause],
  Outcome: (run) => [outcome(run), run.version && ` version ${run.version}`, run.reason && h("small", run.reason)],
  "#Ratings": ({ metrics }) => (metrics ? format.count(metrics.ratings) : "–"),
  "#Error": ({ metrics }) => format.error(metrics?.mse),
  "#Flat model": ({ metrics }) => format.error(metrics?.flat_mse),
  "#Seconds": ({ seconds }) => seconds?.toFixed(1) ?? "–",
});
