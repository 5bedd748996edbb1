// Whether the lists and the predictions work on the live site.
import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { chart } from "../parts/chart.js";
import { field, select } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, table, view, withCode } from "../parts/layout.js";
import { when } from "../parts/runs.js";
import { empty, notice, region } from "../parts/states.js";

const DAY = 86_400_000;
const NIGHTS_LISTED = 14;
const PERIODS = [["", "At any time"], ["7", "In the last 7 days"], ["28", "In the last 28 days"], ["90", "In the last 90 days"]];
const OUTCOMES = { viewed: "Viewed", tried: "Tried", rated: "Rated", liked: "Liked" };
const VERDICTS = {
  better: [".good", "Better"],
  worse: [".bad", "Worse"],
  no_clear_difference: [".plain", "No clear difference"],
  too_little_data: [".plain", "Too little data"],
};

export function results({ query }) {
  let days = PERIODS.find(([value]) => value === query.get("days"))?.[0] ?? "";
  const lists = region(async () => {
    const { rows } = await get(["results"], { since: days && new Date(Date.now() - days * DAY).toISOString() });
    return rows.length ? [...Map.groupBy(rows.toSorted((a, b) => b.shown - a.shown), (row) => row.placement)].map(placement) : nothingShown(days);
  });
  const period = select(PERIODS, days, (picked) => {
    days = picked;
    remember({ days });
    lists.reload();
  });
  return view("Results", "What members did within 14 days of being shown an item, and how well each model predicted the ratings that came after it.",
    h(".filters.short", field("Lists shown", period)),
    lists,
    card("Accuracy on new ratings", "Each run scores the live model on the ratings that arrived after it was trained. The error is mean squared, and lower is better.",
      region(async () => accuracy(await get(["dashboard", "accuracy"])))),
  );
}

const nothingShown = (days) =>
  h("section.card", empty(
    h("strong", days ? "No list was reported as shown in that time" : "No list has been reported as shown"),
    h("p", withCode("When your site draws a list, send a `shown` event for each item to `POST /events`, with the reply’s `list`. "
      + "To compare with the popular list, give a few members that instead, with `AFTERTASTE_CONTROL_SHARE`.")),
  ));

function placement([name, rows]) {
  const { personal: [personal] = [], control: [control] = [] } = Object.groupBy(rows, (row) => row.group);
  const size = (row) => `${format.plural(row.shown, "showing")} to ${format.plural(row.members, "member")}`;
  const rate = (row) => row && ((outcome) => {
    const { rate: share, low, high } = row.rates[outcome];
    return [h("strong", format.rate(share)), h("small", row.enough_data ? `${format.rate(low)} to ${format.rate(high)}` : format.plural(row[outcome], "time"))];
  });
  const lift = (outcome) => {
    const { lift: gain, low, high, verdict } = personal.lift[outcome];
    return gain === null || verdict === "too_little_data" ? "–" : [h("strong", format.gain(gain)), h("small", `${format.gain(low)} to ${format.gain(high)}`)];
  };
  const verdict = (outcome) => {
    const [tone, text] = VERDICTS[personal.lift[outcome].verdict];
    return h(`span.outcome${tone}`, text);
  };
  const about = [personal && `Personal lists: ${size(personal)}. `, control && `Control group, with the popular list: ${size(control)}. `];
  return card(h("bdi", name), [about, rows.some((row) => row.enough_data) && "Ranges are 95% intervals."],
    rows.some((row) => !row.enough_data) && notice("A group has under 30 members, which is too few to tell."),
    table(`Results of ${name}`, Object.keys(OUTCOMES), {
      Outcome: (outcome) => OUTCOMES[outcome],
      "#Personal": rate(personal),
      "#Control": rate(control),
      "#Lift": personal?.lift && lift,
      "#Verdict": personal?.lift && verdict,
    }),
    !control && h("p.muted", withCode("With no control group, these rates cannot say what the lists add. `AFTERTASTE_CONTROL_SHARE` sets one up.")),
  );
}

function accuracy({ nights, figure }) {
  if (!nights.length) return h("p.muted", "No run has found new ratings yet. The first figure comes with the first run that does.");
  return [
    figure && chart(figure),
    table("Accuracy on new ratings", nights.slice(0, NIGHTS_LISTED), {
      Run: ({ time }) => when(time),
      Model: ({ version }) => `Version ${version}`,
      "#New ratings": ({ ratings, scored }) => [format.count(ratings), scored < ratings && h("small", `${format.count(scored)} scored`)],
      "#Error": ({ mse, se }) => [h("strong", format.error(mse)), se !== null && h("small", `± ${format.error(1.96 * se)}`)],
      "#Held-out error": ({ expected }) => format.error(expected),
    }),
  ];
}
