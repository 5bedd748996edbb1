import { href } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression, verdict } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { attributeText, itemList } from "../parts/items.js";
import { card, columns, facts, personLink, table, view } from "../parts/layout.js";
import { levelBadge } from "../parts/levels.js";
import { notice, region } from "../parts/states.js";

export async function item({ site, id, query }) {
  const asked = query.get("person");
  const [shown, drawn] = await Promise.all([get(["items", id]), site.show_levels && get(["dashboard", "items", id], { user: asked })]);
  const user = drawn.known_user && asked;
  const link = { person: user };
  const categories = shown.categories.map((category) => h("a.tag", { href: href(["tastes"], { category, show: "all" }) }, category));
  const details = [...Object.entries(shown.attributes), ["id", shown.item]].map(([name, value]) => `${name}: ${attributeText(value)}`);
  return view(h("bdi", shown.name), [categories, h("small", details.join(" · "))],
    shown.hidden && notice("This item is hidden, so it is on no list."),
    !shown.known && notice(`The model has seen no rating of this item. What follows is ${site.intervals ? "predicted from its description" : "that of any unrated item"}.`),
    !site.show_levels && noProgression("So this item’s rating by level is left out."),
    drawn && asked && !user && notice("Nothing is held about the person in this link, so only the average person is shown."),
    h("section.card", { ariaLabel: "Summary" }, summary(site, shown)),
    columns(
      drawn && h(".region",
        card("Rating by level", ["The average person’s predicted rating", site.intervals && ", in its 95% interval", user && [", beside that of ", personLink(user)], "."],
          chart(drawn.figure),
          h("details", h("summary", "As a table"), curve(site, shown.curve)),
        ),
        user && (shown.low ?? shown.shift) > 0 && card("A way there", "What similar people rated on the way. It is a pattern, not a cause.",
          region(async () => path(site, await get(["users", user, "path"], { to: id }), link))),
      ),
      card("Similar items", "Rated by the same people, or alike in category and appeal, with their mean ratings.", region(async () => {
        const { items } = await get(["items", id, "similar"]);
        return items.length ? itemList(items, (row) => format.rating(row.mean_rating), { link }) : h("p.muted", "None.");
      })),
    ),
  );
}

function summary(site, shown) {
  const [first, last] = [shown.curve[0].rating, shown.curve.at(-1).rating];
  const levelled = site.show_levels;
  return facts(
    levelled && site.intervals && ["Verdict", ...verdict(site, { ...shown, beginner_rating: first, expert_rating: last })],
    levelled && ["Beginners to experts", `${format.rating(first)} → ${format.rating(last)}`, "the average person’s rating"],
    levelled && ["Shift against other items", format.signed(shown.shift), site.intervals && `95% interval ${format.signed(shown.low)} to ${format.signed(shown.high)}`],
    levelled && shown.typical_level && ["Usually tried at", `Level ${shown.typical_level.toFixed(1)}`, "the mean level of those who rated it"],
    ["Mean rating", format.rating(shown.mean_rating), `from ${format.plural(shown.ratings, "rating")}`],
  );
}

const curve = (site, rows) => table("Rating by level", rows, {
  Level: ({ level }) => levelBadge(site, level),
  "#Rating": ({ rating }) => format.rating(rating),
  "#95% interval": site.intervals && (({ low, high }) => `${format.rating(low)} to ${format.rating(high)}`),
});

function path(site, { ready, target, steps }, link) {
  if (ready) return h("p", `They would gain little by waiting: their predicted rating is ${format.rating(target.predicted_rating)} now.`);
  return itemList([...steps, target], (row) => format.rating(row.predicted_at_level), { link, remark: (row) => levelBadge(site, row.level) });
}
