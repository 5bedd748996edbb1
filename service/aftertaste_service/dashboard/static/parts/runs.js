// How a training run and its model are worded.
import { get } from "./api.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { following } from "./states.js";

const OUTCOMES = { requested: "Waiting", running: "Training", published: "Published", kept: "Not published", failed: "Failed" };

export const outcome = (run) => h(`span.outcome.${run.status}`, OUTCOMES[run.status]);
export const when = (time) => h("time", { dateTime: time, title: format.moment(time) }, format.fromNow(time));

export const lastRun = ({ last_run: run }) =>
  ["Last run", run ? when(run.finished_at) : "None yet", run && [outcome(run), run.reason && ` ${run.reason}`]];

export const nextRun = ({ next_run: time, scheduler_running: running }) =>
  running && time
    ? ["Next run", when(time), format.moment(time)]
    : ["Next run", "Not scheduled", ["No scheduler is running. Start ", h("code", "aftertaste schedule"), "."]];

/** A run's progress, or why it waits. `otherwise` gives what to show while none is under way. */
export function activity(signal, otherwise = () => null) {
  const shown = following(signal, () => get(["dashboard", "activity"]), (state) => {
    const { run, scheduler_running: scheduled } = state;
    if (run?.status === "running") return h("label.field", h("span", `Run ${run.id}: ${run.stage ?? "Starting"}`), h("progress", { value: run.progress ?? 0 }));
    if (run?.status !== "requested") return otherwise(state);
    return h("p.notice", `Run ${run.id} is waiting. `,
      !scheduled && ["No scheduler is running: start ", h("code", "aftertaste schedule"), ", or run ", h("code", "aftertaste train"), "."]);
  }, 1000);
  return Object.assign(shown, { role: "status" });
}

export const held = () =>
  h("p.notice", h("strong", "Publishing is on hold since a rollback. "), "New models are kept, but none goes live until one is promoted.");
