import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { choices } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, facts, itemLink, personLink, ranking, recommendations, table, view } from "../parts/layout.js";
import { everyLevel, levelBadge, stairs } from "../parts/levels.js";
import { region } from "../parts/states.js";

export async function person({ site, id, query }) {
  const about = (resource, values) => get(["users", id, resource], values);
  const experience = await about("experience");
  const { trajectory, ratings } = experience;
  const [first, last] = [trajectory[0].from, trajectory.at(-1).to].map(format.month);
  return view(h("bdi", id), `${format.plural(ratings, "item")} rated, ${first === last ? `in ${first}` : `from ${first} to ${last}`}.`,
    !site.show_levels && noProgression("This person’s list follows their own taste, but their level says little."),
    h("section.card", { ariaLabel: "Standing" }, standing(site, experience)),
    card("Ratings over time", "Each mark is a rating, coloured by the level at which it was given.",
      region(async () => {
        const { figure, marks } = await about("figure");
        return [chart(figure), marks < ratings && h("small", `Where marks would crowd, some are left out: ${format.count(marks)} are drawn.`)];
      }),
      h("details", h("summary", "Time at each level"), stretches(site, trajectory)),
    ),
    columns(
      recommended(site, id, experience.level, Number(query.get("level"))),
      h(".region",
        card("What they will grow into", null, region(async () => growInto(site, id, await about("grow-into", { limit: 5 })))),
        card("People with a similar taste", null, region(async () => neighbours(site, await about("neighbours", { limit: 4 })))),
      ),
    ),
  );
}

function standing(site, { level, confidence, pace, typical_level: typical, chance_of_top_level: top, horizon_days: days, risk_of_leaving: leaving }) {
  const unknown = (label) => [label, "–", "too little data to say"];
  const speed = pace > 0.65 ? "Fast" : pace < 0.35 ? "Slow" : "Typical";
  return facts(
    ["Level", [`${level} of ${site.levels} `, stairs(site, level)], typical && site.show_levels && `level ${Math.round(typical)} is usual by now`],
    site.progression && ["Confidence", format.chance(confidence), "that this is their level"],
    site.progression && (pace == null ? unknown("Pace") : ["Pace", speed, `ahead of ${format.percent(pace)} of people with as many ratings`]),
    site.show_levels && level < site.levels && top != null && ["Reaching the top", format.chance(top), `chance within ${format.plural(days, "day")}`],
    leaving == null ? unknown("Risk of leaving")
    : leaving === 1 ? ["Activity", "Silent", "no rating for six months or more"]
    : ["Risk of leaving", format.chance(leaving), "chance of no rating in six months"],
  );
}

const stretches = (site, trajectory) => table("Time at each level", trajectory, {
  Level: ({ level }) => levelBadge(site, level),
  From: ({ from }) => from.slice(0, 10),
  To: ({ to }) => to.slice(0, 10),
  "#Ratings": ({ ratings }) => format.count(ratings),
});

function recommended(site, user, own, asked) {
  let level = site.show_levels && everyLevel(site).includes(asked) ? asked : own;
  const list = region(async () => {
    const { items } = await get(["users", user, "recommendations"], { level: level !== own && level });
    const whose = level === own ? "Their list now" : `Their list if they were at level ${level}, not ${own}`;
    return [h("p.muted", { role: "status" }, `${whose}: what they are likely to try and enjoy, with predicted ratings.`), recommendations(items, { person: user })];
  });
  const control = choices("level", "Show the list at level", everyLevel(site), level, (picked) => {
    level = picked;
    remember({ level: level !== own && level });
    list.reload();
  });
  return card("Recommendations", null, site.show_levels && h(".actions", h("span", "Show the list at level"), control), list);
}

function growInto(site, user, { level, items }) {
  if (!items.length) {
    const atTop = site.show_levels && level === site.levels;
    return h("p.muted", atTop ? "They are at the top level already." : "Nothing is predicted to gain much at a higher level.");
  }
  const gain = (row) => `${format.rating(row.predicted_rating)} → ${format.rating(row.predicted_at_level)}`;
  return [
    h("p.muted", "Their predicted rating now, and at the level where it pays off."),
    ranking(items.map((row) => [itemLink(row, { person: user }), levelBadge(site, row.level), gain(row)])),
  ];
}

function neighbours(site, { users }) {
  if (!users.length) return h("p.muted", "Nobody yet.");
  return ranking(users.map((row) => [personLink(row.user), format.plural(row.ratings, "rating"), site.show_levels && levelBadge(site, row.level)]));
}
