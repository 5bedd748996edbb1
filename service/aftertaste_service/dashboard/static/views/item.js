import { href } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, facts, itemLink, personLink, ranking, table, view } from "../parts/layout.js";
import { levelBadge } from "../parts/levels.js";
import { notice, region } from "../parts/states.js";

export async function item({ site, id, query }) {
  const user = query.get("person");
  const shown = await get(["items", id]);
  const categories = shown.categories.map((category) => h("a.tag", { href: href(["tastes"], { category }) }, category));
  return view(h("bdi", shown.name), categories.length > 0 && categories,
    shown.hidden && notice("This item is hidden, so it is on no list."),
    !shown.known && notice("The model has seen no rating of this item. What follows is " + (site.intervals ? "predicted from its name and categories." : "that of any unrated item.")),
    !site.show_levels && noProgression("Expect this item’s rating to be much the same at every level."),
    h("section.card", { ariaLabel: "Summary" }, facts(
      site.intervals && ["Verdict", ...verdict(site, shown)],
      ["Shift", format.signed(shown.shift), site.intervals && `95% interval ${format.signed(shown.low)} to ${format.signed(shown.high)}`],
      ["Mean rating", format.rating(shown.mean_rating), `from ${format.plural(shown.ratings, "rating")}`],
    )),
    columns(
      h(".region",
        card("Rating by level", ["The average person’s predicted rating", site.intervals && ", in its 95% interval", user && [", beside that of ", personLink(user)], "."],
          region(async () => chart((await get(["dashboard", "items", id], { user })).figure)),
          h("details", h("summary", "As a table"), curve(site, shown.curve)),
        ),
        user && site.shifts && card("A way there", "What similar people rated on the way. It is a pattern, not a cause.",
          region(async () => path(site, user, await get(["users", user, "path"], { to: id })))),
      ),
      card("Similar items", "Rated by the same people, or alike in category and appeal, with their mean ratings.", region(async () => {
        const { items } = await get(["items", id, "similar"]);
        if (!items.length) return h("p.muted", "None.");
        const { items: rows } = await get(["dashboard", "items"], { item: items.map((row) => row.item) });
        return ranking(rows.map((row) => [itemLink(row, { person: user }), row.categories.join(", "), format.rating(row.mean_rating)]));
      })),
    ),
  );
}

function verdict({ large_shifts: large }, { low, high }) {
  if (low > 0) return [large ? "An acquired taste" : "A slight gain", "it gains on other items as people gain experience"];
  if (high < 0) return [large ? "A taste outgrown" : "A slight loss", "it falls behind other items as people gain experience"];
  return ["No clear shift", "the interval includes zero"];
}

const curve = (site, rows) => table("Rating by level", rows, {
  Level: ({ level }) => levelBadge(site, level),
  "#Rating": ({ rating }) => format.rating(rating),
  "#95% interval": site.intervals && (({ low, high }) => `${format.rating(low)} to ${format.rating(high)}`),
});

function path(site, user, { ready, target, steps }) {
  if (ready) return h("p", `They would gain little by waiting: their predicted rating is ${format.rating(target.predicted_rating)} now.`);
  return ranking([...steps, target].map((row) => [itemLink(row, { person: user }), levelBadge(site, row.level), format.rating(row.predicted_at_level)]));
}
