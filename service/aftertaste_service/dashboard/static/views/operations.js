import { get, post } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { confirmed } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, facts, table, view, withCode } from "../parts/layout.js";
import { activity, held, lastRun, nextRun, outcome, when } from "../parts/runs.js";
import { complaint, empty, following } from "../parts/states.js";
import { imports } from "./imports.js";
import { upload } from "./upload.js";

const RUNS_LISTED = 15;
const CAUSES = {
  manual: "Command line",
  request: "Train now",
  schedule: "Schedule",
  first: "First ratings",
  items: "Items described",
  upgrade: "Upgrade",
};

export function operations({ site, signal }) {
  if (site.scope !== "admin") {
    return empty(h("h1", "Operations needs an admin key"), h("p", `Yours has the scope ${site.scope}. Sign out, and sign in with an admin key.`));
  }
  const [message, progress] = [h(".region"), activity(signal)];

  async function act(path, query) {
    fill(message);
    await post(path, query).catch((error) => fill(message, complaint(error.message)));
    await Promise.all([state.reload(), progress.reload()]);
    message.firstChild?.scrollIntoView({ block: "center" });
  }

  // /status counts every rating, so it is asked only once one of these has changed.
  async function watched() {
    const [models, { runs }, stored, scheduled] = await Promise.all([
      get(["models"]), get(["runs"], { limit: RUNS_LISTED }), get(["imports"]), get(["dashboard", "activity"]),
    ]);
    return { ...models, runs: runs.map((run) => ({ ...run, stage: null, progress: null })), stored, scheduled: scheduled.scheduler_running };
  }

  const state = following(signal, watched, async ({ models, held: onHold, previous, runs }) => {
    const [status, { figure }] = await Promise.all([get(["status"]), get(["dashboard", "runs"])]);
    const live = models.find((model) => model.live);
    async function rollBack() {
      const consequence = `Version ${previous} serves again, in place of version ${live.version}. New models are then held back until you promote one.`;
      if (await confirmed(`Roll back to version ${previous}?`, consequence, "Roll back", signal)) await act(["models", "rollback"], { live: live.version });
    }
    return [
      onHold && held(),
      card("Training", null,
        facts(["Live model", live ? `Version ${live.version}` : "None", `${format.plural(status.ratings, "rating")} stored`], lastRun(status), nextRun(status)),
        h(".actions",
          h("button.primary", { id: "train", disabled: !status.ratings, onclick: () => act(["runs"]) }, "Train now"),
          live && previous && h("button", { id: "roll-back", onclick: rollBack }, "Roll back"),
          !status.ratings && h("span.muted", "Upload some ratings first."),
        ),
        message,
        progress,
      ),
      runs.length > 0 && [
        columns(
          figure && card("Error over time", "Mean squared error on held-out ratings. Lower is better.", chart(figure)),
          card("Models", "Those that are kept, newest first.", models.length ? modelTable(models, onHold, act, signal) : h("p.muted", "None yet.")),
        ),
        card("Runs", runs.length === RUNS_LISTED && `The latest ${RUNS_LISTED}.`, runTable(runs)),
      ],
    ];
  });

  const uploading = upload(site, () => [state.reload(), stored.reload()]);
  const stored = imports(signal, () => [state.reload(), uploading.reload()]);
  return view("Operations", "Train, choose the live model, and load more data.", state, uploading, stored);
}

function modelTable(models, onHold, act, signal) {
  async function promote({ version, reason }) {
    const consequence = `It serves within seconds, and later runs publish as usual. ${reason ? `Its run did not publish it: ${reason}` : ""}`;
    if (await confirmed(`Promote version ${version}?`, consequence, "Promote", signal)) await act(["models", version, "promote"]);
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
  Run: (run) => [`${run.id} `, outcome(run), run.version && ` version ${run.version}`, run.reason && h("small", withCode(run.reason))],
  Began: (run) => when(run.started_at ?? run.requested_at),
  Cause: ({ cause }) => CAUSES[cause] ?? cause,
  "#Ratings": ({ metrics }) => (metrics ? format.count(metrics.ratings) : "–"),
  "#Error": ({ metrics }) => format.error(metrics?.mse),
  "#Flat model": ({ metrics }) => format.error(metrics?.flat_mse),
  "#Seconds": ({ seconds }) => seconds?.toFixed(1) ?? "–",
});
