// How a training run and its model are worded.
import { h } from "./dom.js";
import * as format from "./format.js";

const OUTCOMES = { requested: "Waiting", running: "Training", published: "Published", kept: "Not published", failed: "Failed" };

export const outcome = (run) => h(`span.outcome.${run.status}`, OUTCOMES[run.status]);
export const underWay = (run) => run?.status === "requested" || run?.status === "running";
export const when = (time) => h("time", { dateTime: time, title: format.moment(time) }, format.fromNow(time));

export const lastRun = ({ last_run: run }) =>
  ["Last run", run ? when(run.finished_at) : "None yet", run && [outcome(run), run.reason && ` ${run.reason}`]];

export const nextRun = ({ next_run: time, scheduler_running: running }) =>
  running && time
    ? ["Next run", when(time), format.moment(time)]
    : ["Next run", "Not scheduled", ["No scheduler is running. Start ", h("code", "aftertaste schedule"), "."]];

export const held = () =>
  h("p.notice", h("strong", "Publishing is on hold since a rollback. "), "New models are kept, but none goes live until one is promoted.");
