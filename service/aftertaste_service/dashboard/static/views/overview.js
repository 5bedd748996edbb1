import { href } from "../parts/address.js";
import { get } from "../parts/api.js";
import { weakShifts } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { itemLink, itemList } from "../parts/items.js";
import { card, columns, facts, ranking } from "../parts/layout.js";
import { colourOf, levelTitle } from "../parts/levels.js";
import { held, lastRun, nextRun } from "../parts/runs.js";
import { region } from "../parts/states.js";

export async function overview({ site }) {
  const live = region(async () => liveModel(await get(["status"])));
  const shown = await get(["dashboard", "overview"]);
  const people = shown.people.reduce((sum, each) => sum + each, 0);
  return h(".view",
    h(".hero", pitch(site), shown.contrast ? contrast(site, shown.contrast) : bestRated(shown.best_rated)),
    weakShifts(site, "Recommendations still follow each person’s own taste, and every run looks again."),
    site.large_shifts && favourites(site, shown),
    columns(
      site.show_levels && card("People per level", `Where ${format.plural(people, "person", "people")} stood at the last training.`, chart(shown.people_figure)),
      card("The live model", null, live),
    ),
  );
}

function pitch(site) {
  const found = [[site.acquired, "is an acquired taste", "are acquired tastes"], [site.outgrown, "is outgrown", "are outgrown"]]
    .filter(([number]) => number).map(([number, one, many]) => `${format.plural(number, "item")} ${number === 1 ? one : many}`);
  return h("header",
    h("h1", site.large_shifts ? "Tastes change with experience" : "Do tastes change with experience?"),
    h("p.lede", site.large_shifts
      ? [`Aftertaste reads each person’s level, from 1 to ${site.levels}, from what they choose and how they rate it. On this site, `, h("a", { href: href(["tastes"]) }, found.join(" and ")), "."]
      : "Aftertaste learns what each person likes from their ratings, and checks whether that changes as they gain experience."),
    h(".actions",
      h("a.button.primary", { href: href(["try"]) }, "Try it yourself"),
      h("a.button", { href: href(["people"]) }, "Follow a person"),
    ),
  );
}

function contrast(site, { items, figure }) {
  const ends = (row) => [itemLink(row), ` goes from ${format.rating(row.beginner_rating)} to ${format.rating(row.expert_rating)}`];
  const about = ["From beginner to expert, ", ends(items[0]), items[1] && [", and ", ends(items[1])], "."];
  const title = items[1] ? "One taste acquired, one outgrown" : items[0].shift > 0 ? "A taste acquired" : "A taste outgrown";
  return card(site.intervals ? title : "The largest shifts", about, chart(figure));
}

const bestRated = (items) => card("Best liked", "The highest mean ratings among the best-known items.", itemList(items, (row) => format.rating(row.rating)));

function favourites(site, shown) {
  return card("What each level likes best", "The highest predicted ratings among the best-known items.",
    h("ol.ladder", shown.favourites.map((items, index) =>
      h("li", { style: colourOf(site, index + 1) },
        h("h3", `Level ${index + 1} `, h("span.muted", levelTitle(site, index + 1))),
        ranking(items.map((row) => [itemLink(row), row.categories[0], row.rating.toFixed(1)])),
      ),
    )),
  );
}

function liveModel(status) {
  const size = `from ${format.plural(status.users, "person", "people")}, on ${format.plural(status.rated_items, "item")}`;
  return [
    status.held && held(),
    accuracy(status.model.metrics),
    facts(
      ["Model", `Version ${status.model.version}`, `trained ${format.fromNow(status.model.created_at)}`],
      ["Ratings", format.count(status.ratings), size],
      lastRun(status),
      nextRun(status),
    ),
  ];
}

function accuracy({ mse, flat_mse: flat, validation_ratings: ratings }) {
  if (mse == null || !flat) return h("p.muted", "There were too few ratings to hold some out and measure its accuracy.");
  const gain = Math.abs(100 * (1 - mse / flat)).toFixed(1);
  const bar = (name, value) =>
    [h("span", name), h("i", { style: { width: `${(100 * value) / Math.max(mse, flat)}%` } }), h("span.value", format.error(value))];
  return h(".accuracy",
    h("p", h("strong", `${gain}% ${mse <= flat ? "less" : "more"} error`), " than a flat model: plain matrix factorisation, tuned."),
    h(".bars", bar("Aftertaste", mse), bar("Flat model", flat)),
    h("small", `Mean squared error on ${format.plural(ratings, "held-out rating")}. Lower is better.`),
  );
}
