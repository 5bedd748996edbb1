import { href, remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { heldOutCheck, weakShifts } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { choices, field, searchBox, select } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { aboutItem, itemLink } from "../parts/items.js";
import { card, view } from "../parts/layout.js";
import { empty, region } from "../parts/states.js";
import { attributeFilters } from "./tastes-filters.js";
import { shiftTable } from "./tastes-table.js";

const USUAL_MINIMUM = "5";
const MINIMUMS = ["0", "1", USUAL_MINIMUM, "20", "100"];
const GROUPS = { acquired: "Acquired", outgrown: "Outgrown", all: "All items" };
const KEPT = ["q", "category", "min_ratings", "show", "sort", "rows", "category_sort", "category_rows"];

export async function tastes({ site, query }) {
  const state = { ...Object.fromEntries(KEPT.map((name) => [name, query.get(name) ?? ""])), where: query.getAll("where") };
  // Unless a minimum is chosen, a search finds an item however few its ratings.
  const minimum = () => state.min_ratings || (state.q.trim() ? "0" : USUAL_MINIMUM);
  const filters = () => ({ q: state.q, category: state.category, min_ratings: minimum(), where: state.where });
  const judged = site.acquired + site.outgrown > 0;
  const group = () => {
    if (judged && Object.hasOwn(GROUPS, state.show)) return state.show;
    return !judged || state.q.trim() ? "all" : site.acquired ? "acquired" : "outgrown";
  };
  const usualSort = () => (state.q.trim() || !site.show_levels ? "-ratings" : group() === "outgrown" ? "shift" : "-shift");

  function change(values, ...parts) {
    remember(Object.assign(state, values));
    for (const part of parts) part?.reload();
  }
  const filter = (values) => change({ rows: "", ...values }, items, map);

  const items = region(async () => {
    const show = group();
    const { reply, content } = await shiftTable(site, "items", {
      query: { ...filters(), show },
      sort: state.sort || usualSort(),
      rows: state.rows,
      name: (row, rows) => [itemLink(row), h("small", aboutItem(row, rows))],
      onChange: (values) => change(values, items),
    });
    const label = (each) => `${GROUPS[each]} (${format.count(reply.counts[each])})`;
    return [
      judged && choices("show", "Which items to list", Object.keys(GROUPS), show, (picked) => change({ show: picked, sort: "", rows: "" }, items), label),
      hidden(state, reply),
      reply.total ? content : reply.counts.all > 0 && h("p.muted", { role: "status" }, `None of these items is clearly ${show}.`),
    ];
  });
  const map = site.show_levels ? region(async () => drawn(site, await get(["dashboard", "tastes", "map"], filters()))) : null;
  const categories = region(async () => (await shiftTable(site, "categories", {
    sort: state.category_sort || (site.show_levels ? (judged ? "-verdict" : "-shift") : "-ratings"),
    rows: state.category_rows,
    name: ({ category, items: size }) =>
      [h("a", { href: href(["tastes"], { category, show: "all" }) }, h("bdi", category)), h("small", format.plural(size, "item"))],
    onChange: ({ sort = state.category_sort, rows = state.category_rows }) => change({ category_sort: sort, category_rows: rows }, categories),
  })).content);

  const offered = await get(["dashboard", "tastes", "choices"]);
  const names = [...new Set([...offered.categories, state.category])].filter(Boolean);
  const times = (n) => [n, n === "0" ? "Any" : `At least ${n}`];
  const least = select([...new Set([...MINIMUMS, minimum()])].map(times), minimum(), (n) => filter({ min_ratings: n }));
  function search(q) {
    filter({ q, show: "", sort: "" });
    least.value = minimum();
  }
  return view("Acquired tastes",
    site.show_levels
      ? `An item’s shift is how much more experts like it than beginners do, relative to other items.${commonChange(site)}`
      : "Items that people come to like, or outgrow, as they gain experience.",
    weakShifts(site, !site.show_levels && "So the tables leave shifts out, and show what is most rated and best liked."),
    site.check && h("p.muted.prose", heldOutCheck(site)),
    card("Items", null,
      h(".filters", { role: "search" },
        searchBox("Find an item", state.q, search, "Part of its name"),
        names.length > 0 && field("Category", select([["", "All"], ...names.map((name) => [name, name])], state.category, (category) => filter({ category }))),
        field("Number of ratings", least),
      ),
      attributeFilters(offered.attributes, state.where, (where) => filter({ where })),
      items,
      site.show_levels && legend(site),
    ),
    map && card("The map", null, map),
    offered.categories.length > 0 && card("Categories", site.show_levels && "The mean of each category’s items, weighted by their ratings.", categories),
  );
}

function commonChange({ common_change: change }) {
  const size = Math.abs(change).toFixed(2);
  return Number(size) ? ` Experts here rate the average item ${size} ${change < 0 ? "lower" : "higher"}, so one that stays level has a shift of ${format.signed(-change)}.` : "";
}

/** Says why there are fewer items than might be expected. */
function hidden({ q, category, where, min_ratings: minimum }, { counts, unfiltered }) {
  const status = (...content) => h("p.notice", { role: "status" }, content);
  if (!q.trim()) return !counts.all && status("No item passes these filters.");
  if (!unfiltered) return status(`No item matches “${q}”.`);
  const cause = category && !where.length && !Number(minimum) ? "The category hides" : "The filters hide";
  return counts.all < unfiltered && status(`${cause} ${format.count(unfiltered - counts.all)} of ${format.plural(unfiltered, "match", "matches")}. `,
    h("a", { href: href(["tastes"], { q }) }, "Search all items"));
}

const legend = (site) => h("details", h("summary", "How to read this"),
  h("ul.prose.points",
    h("li", `“Beginners” and “Experts” are the average person’s rating at level 1 and at level ${site.levels}.`),
    site.intervals && [
      h("li", "With experience, people may mellow: poor items rise and hyped ones sink. That is how they use the scale, so such an item only gains or loses “like its peers”."),
      h("li", "An acquired taste clearly gains more than others of its quality, and experts rate it above the middle of the scale. An outgrown one clearly loses more, and beginners rate it above the middle."),
      h("li", "The range under a shift is its 95% interval."),
    ],
  ));

function drawn(site, { figure, items, thinned }) {
  if (!figure) return empty(h("p", "There is no rated item to draw."));
  return [
    h("p.muted", `${format.plural(items, "item")}. `, thinned && "Where marks would crowd, the most rated are drawn. ",
      site.intervals && "A slope across the whole map is taken for a change in how people use the scale, and earns no verdict. ",
      "Pick a mark to open it. ", h("span.wide-only", "Drag to zoom, and double-click to zoom out.")),
    chart(figure, (id) => location.assign(href(["items", id]))),
  ];
}
