import { href, remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { weakShifts } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { field, searchBox, select } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, itemLink, table, view } from "../parts/layout.js";
import { empty, region } from "../parts/states.js";

const USUAL_MINIMUM = "5";
const MINIMUMS = ["1", USUAL_MINIMUM, "20", "100"];
const CATEGORIES_AT_EACH_END = 8;
const MOST_CATEGORIES = 1000;

export async function tastes({ site, query }) {
  const filters = { q: query.get("q") ?? "", category: query.get("category") ?? "", min_ratings: query.get("min_ratings") };
  const results = region(async () => items(site, filters, await get(["dashboard", "tastes"], filters)));
  const change = (name) => (value) => {
    filters[name] = value;
    remember(filters);
    results.reload();
  };
  const { categories } = await get(["categories"]);
  const largest = categories.toSorted((a, b) => b.ratings - a.ratings).slice(0, MOST_CATEGORIES);
  const names = [...new Set([filters.category, ...largest.map((row) => row.category)])].filter(Boolean).sort();
  const minimum = filters.min_ratings ?? USUAL_MINIMUM;
  return view("Acquired tastes",
    "An item’s shift is how much more experts like it than beginners do, relative to other items. Above zero it is an acquired taste; below, people outgrow it.",
    weakShifts(site, !site.shifts && "So the tables show what is best liked and most rated."),
    h(".filters", { role: "search" },
      searchBox("Find an item", filters.q, change("q"), "Part of its name"),
      names.length > 0 && field("Category", select([["", "All"], ...names.map((name) => [name, name])], filters.category, change("category"))),
      field("Rated at least", select([...new Set([...MINIMUMS, minimum])].map((n) => [n, n === "1" ? "once" : `${n} times`]), minimum, change("min_ratings"))),
    ),
    results,
    categories.length > 0 && categoryCard(site, site.shifts ? categories.filter((row) => largest.includes(row)) : largest),
  );
}

function items(site, { q }, shown) {
  const listing = (title, about, rows) =>
    card(title, about, rows.length ? shifts(site, title, rows, "Item", itemCell) : h("p.muted", "None."));
  const found = q.trim() && (shown.matches
    ? listing(format.plural(shown.matches, "match", "matches"), shown.matches > shown.found.length && "These are the most rated.", shown.found)
    : h("p.notice", { role: "status" }, `No item matches “${q}”.`));
  if (!shown.figure) return [found, empty(h("strong", "No item has that many ratings"), h("p", "Lower the minimum, or choose another category."))];
  const about = [
    format.plural(shown.items, "item"),
    site.intervals ? `, ${shown.clear ? format.count(shown.clear) : "none"} with a clear shift. ` : ". ",
    shown.thinned && "Where marks would crowd, the most rated are drawn. ",
    "Pick a mark to open it. ",
    h("span.wide-only", "Drag to zoom, and double-click to zoom out."),
  ];
  const map = card("The map", about, chart(shown.figure, (id) => (location.hash = href(["items", id]))));
  const tables = site.shifts
    ? columns(listing("Gain most with experience", null, shown.experts), listing("Lose most with experience", null, shown.beginners))
    : columns(listing("Best liked", null, shown.best_rated), listing("Most rated", null, shown.most_rated));
  if (!site.shifts) return [found, tables, map];
  return [shown.matches ? h(".columns.map-and-matches", map, found) : [found, map], tables];
}

const itemCell = (row) => [itemLink(row), h("small", row.categories.join(", "))];
const categoryCell = ({ category, items: size }) =>
  [h("a", { href: href(["tastes"], { category }) }, h("bdi", category)), h("small", format.plural(size, "item"))];

function categoryCard(site, rows) {
  const n = CATEGORIES_AT_EACH_END;
  const listing = (some) => shifts(site, "Categories", some, "Category", categoryCell, rows);
  const many = rows.length > 2 * n;
  const halves = site.shifts ? [rows.slice(0, n), rows.slice(-n).reverse()] : [rows.slice(0, n), rows.slice(n, 2 * n)];
  const all = h("details", h("summary", `All ${format.count(rows.length)} categories`));
  all.addEventListener("toggle", () => all.append(listing(rows)), { once: true });
  const about = site.shifts ? "The mean shift of each category’s items, weighted by their ratings." : "The most rated.";
  return card("Categories", about, many ? [columns(halves.map(listing)), all] : listing(rows));
}

function shifts(site, label, rows, heading, name, sameScale = rows) {
  const reach = Math.max(...sameScale.map(({ low, high }) => Math.max(-low, high))) || 1;
  const along = (value) => `${50 + (50 * value) / reach}%`;
  const interval = ({ shift, low, high }) => [
    h(`span.interval.${low > 0 ? "up" : high < 0 ? "down" : "unclear"}`,
      { ariaHidden: true, style: { "--low": along(low), "--high": along(high), "--at": along(shift) } }, h("i")),
    h("small.range", `${format.signed(low)} to ${format.signed(high)}`),
  ];
  return table(label, rows, {
    [heading]: name,
    "#Ratings": ({ ratings }) => format.count(ratings),
    "#Mean": !site.shifts && heading === "Item" && ((row) => format.rating(row.mean_rating)),
    "#Shift": ({ shift }) => h("strong", format.signed(shift)),
    "95% interval": site.intervals && interval,
  });
}
