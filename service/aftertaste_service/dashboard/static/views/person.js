import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { choices } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { itemList, recommendations } from "../parts/items.js";
import { card, columns, facts, personLink, ranking, view } from "../parts/layout.js";
import { colourOf, everyLevel, levelBadge, stairs } from "../parts/levels.js";
import { region } from "../parts/states.js";

const RATINGS_FOR_A_PACE = 5;

export async function person({ site, id, query }) {
  const about = (resource, values) => get(["users", id, resource], values);
  const [experience, journey] = await Promise.all([about("experience"), about("journey")]);
  const { ratings, level } = experience;
  const { stages, figure, marks } = journey;
  const link = { person: id };
  const lede = ratings ? `${format.plural(ratings, "item")} rated, ${format.period(stages[0].from, stages.at(-1).to)}.` : "No ratings yet, only events.";
  return view(h("bdi", id), lede,
    !site.show_levels && noProgression("This person’s list follows their own taste, and levels are left out."),
    standing(site, experience),
    ratings > 0 && card(site.show_levels ? "Their journey" : "Their ratings", figure && caption(site, journey),
      figure && chart(figure),
      marks < ratings && h("small", `Where marks would crowd, some are left out: ${format.count(marks)} are drawn.`),
      h(stages.length > 1 ? "ol.stages" : "ol.stages.single", stages.map((each) => stage(site, each, link))),
    ),
    columns(
      recommended(site, id, level, Number(query.get("level"))),
      h(".region",
        site.show_levels && level > 1 && ratings > 1 && card("What they have outgrown", null, outgrown(site, journey.outgrown, link)),
        site.show_levels && level < site.levels && card("What is next", null,
          region(async () => next(site, journey.ahead, (await about("grow-into", { limit: 5 })).items, link))),
        card("People with a similar taste", null, region(async () => neighbours(site, await about("neighbours", { limit: 4 })))),
      ),
    ),
  );
}

const caption = (site, { by_date: dated }) => [
  site.show_levels ? "The line is their level, and each mark is a rating. " : "Each mark is a rating. ",
  !dated && "Most were given within a day, so they are drawn in order and not by date.",
];

function standing(site, { level, ratings, mean_level: guess, pace, typical_level: typical, chance_of_top_level: top, horizon_days: days, risk_of_leaving: leaving }) {
  const speed = pace > 0.65 ? "Fast" : pace < 0.35 ? "Slow" : "Typical";
  const known = [
    site.show_levels && ["Level", [`${level} of ${site.levels} `, stairs(site, level)], typical && `level ${Math.round(typical)} is usual by now`],
    site.progression && ["Best guess", guess.toFixed(1), "of their level, which can move either way"],
    site.progression && pace !== null && ratings >= RATINGS_FOR_A_PACE && level < site.levels && ["Pace", speed, `ahead of ${format.chance(pace)} of people with as many ratings`],
    site.show_levels && level < site.levels && top !== null && leaving !== 1 && ["Reaching the top", format.chance(top), `chance within ${format.plural(days, "day")}`],
    leaving === 1 && ["Activity", "Silent", "no rating for six months or more"],
    leaving !== 1 && leaving !== null && ["Risk of leaving", format.chance(leaving), "chance of no rating in six months"],
  ];
  return known.some(Boolean) && h("section.card", { ariaLabel: "Standing" }, facts(...known));
}

function stage(site, { level, from, to, ratings, mean_rating: mean, few, chose, items }, link) {
  return h("li", { style: site.show_levels ? colourOf(site, level) : {} },
    h("header",
      h("h3", site.show_levels ? `Level ${level}` : "In all"),
      h("small", `${format.plural(ratings, "rating")} ${format.period(from, to)}`, !few && `, averaging\u00a0${format.rating(mean)}`),
    ),
    !few && chose.length > 0 && h("div", h("h4", "Chose most"), ranking(chose.map((row) => [h("bdi", row.category), null, format.plural(row.ratings, "time")]))),
    h("div", h("h4", few ? "Rated" : "Loved"), items.length ? itemList(items, (row) => String(row.rating), { link }) : h("p.muted", "Nothing stood out.")),
  );
}

function outgrown(site, rows, link) {
  if (!rows.length) return h("p.muted", "Nothing that they liked at a lower level is a taste that people clearly outgrow.");
  return [
    h("p.muted", "They liked these at a lower level, and people tend to outgrow them. The change since then is a prediction."),
    itemList(rows, (row) => format.signed(row.change), { link, remark: (row) => [`Rated ${row.rating} at `, levelBadge(site, row.level)] }),
  ];
}

function next(site, ahead, growing, link) {
  if (!ahead.length && !growing.length) return h("p.muted", "Nothing stands out at the levels above theirs.");
  const gain = (row) => `${format.rating(row.predicted_rating)} → ${format.rating(row.predicted_at_level)}`;
  const options = { link, remark: (row) => levelBadge(site, row.level) };
  return [
    ahead.length > 0 && h("section", { ariaLabel: "Usually tried later" },
      h("h3", "Usually tried later"),
      h("p.muted", "What people come to at the next levels, with this person’s predicted rating."),
      itemList(ahead, (row) => format.rating(row.predicted_rating), options)),
    growing.length > 0 && h("section", { ariaLabel: "Predicted to gain" },
      h("h3", "Predicted to gain"),
      h("p.muted", "Their predicted rating now, and at the level where it pays off."),
      itemList(growing, gain, options)),
  ];
}

function recommended(site, user, own, asked) {
  let level = site.show_levels && everyLevel(site).includes(asked) ? asked : own;
  const list = region(async () => {
    const { items, source } = await get(["users", user, "recommendations"], { level: level !== own && level });
    const whose = level === own ? "Their list now" : `Their list if they were at level ${level}, not ${own}`;
    const what = source === "popular" ? "they are in the control group, which gets what is popular" : "what they are likely to try and enjoy";
    return [h("p.muted", { role: "status" }, `${whose}: ${what}, with predicted ratings.`), recommendations(items, { person: user })];
  });
  const control = choices("level", "Show the list at level", everyLevel(site), level, (picked) => {
    level = picked;
    remember({ level: level !== own && level });
    list.reload();
  });
  return card("Recommendations", null, site.show_levels && h(".actions", h("span", "Show the list at level"), control), list);
}

function neighbours(site, { users }) {
  if (!users.length) return h("p.muted", "Nobody yet.");
  return ranking(users.map((row) => [personLink(row.user), format.plural(row.ratings, "rating"), site.show_levels && levelBadge(site, row.level)]));
}
