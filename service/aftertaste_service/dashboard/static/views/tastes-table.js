// A table of items' or categories' shifts, which the server sorts and can give whole as CSV.
import { download, get } from "../parts/api.js";
import { verdict } from "../parts/caveats.js";
import { MOST_ROWS, showMore } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { table } from "../parts/layout.js";
import { complaint } from "../parts/states.js";

const FIRST_ROWS = { items: 20, categories: 10 };
const SORTS = {
  Item: "name",
  Category: "name",
  Verdict: "verdict",
  Beginners: "beginner_rating",
  Experts: "expert_rating",
  Shift: "shift",
  "Mean rating": "mean_rating",
  Ratings: "ratings",
};

/** `sort` is a column's name, after a minus if it descends. `onChange` gets a new `sort` or number of `rows`. */
export async function shiftTable(site, of, { query, sort, rows, name, onChange }) {
  const order = { sort: sort.replace(/^-/, ""), ascending: !sort.startsWith("-") };
  const reply = await get(["dashboard", "tastes", of], { ...query, ...order, limit: Math.min(Number(rows) || FIRST_ROWS[of], MOST_ROWS) });

  function header(text) {
    const key = SORTS[text];
    const sorted = key === order.sort;
    const ascending = sorted ? !order.ascending : key === "name";
    const onclick = () => onChange({ sort: ascending ? key : `-${key}` });
    return [{ ariaSort: sorted ? (order.ascending ? "ascending" : "descending") : null }, h("button.sort", { id: `${of}-by-${key}`, onclick }, text)];
  }

  const message = h(".region");
  const save = () => download(["dashboard", "tastes", `${of}.csv`], { ...query, ...order }, `acquired-tastes-${of}.csv`)
    .then(() => fill(message), (error) => fill(message, complaint(error.message)));
  const levelled = site.show_levels;
  const content = [
    table(of === "items" ? "Items" : "Categories", reply.rows, {
      [of === "items" ? "Item" : "Category"]: (row) => name(row, reply.rows),
      Verdict: levelled && site.intervals && ((row) => h(`span.verdict.${row.verdict}`, verdict(site, row)[0])),
      "#Beginners": levelled && ((row) => format.rating(row.beginner_rating)),
      "#Experts": levelled && ((row) => format.rating(row.expert_rating)),
      "#Shift": levelled && shiftCell(reply.rows),
      "#Mean rating": !levelled && of === "items" && ((row) => format.rating(row.mean_rating)),
      "#Ratings": (row) => format.count(row.ratings),
    }, header),
    h(".actions",
      showMore(of, reply.rows.length, reply.total, (more) => onChange({ rows: more })),
      h("button.small", { onclick: save }, "Download CSV"),
    ),
    message,
  ];
  return { reply, content };
}

function shiftCell(rows) {
  const reach = Math.max(...rows.map(({ low, high }) => Math.max(-low, high))) || 1;
  const along = (value) => `${50 + (50 * value) / reach}%`;
  return ({ shift, low, high }) => h(".shift",
    low !== null && h(`span.interval.${low > 0 ? "up" : high < 0 ? "down" : "unclear"}`,
      { ariaHidden: true, style: { "--low": along(low), "--high": along(high), "--at": along(shift) } }, h("i")),
    h("div", h("strong", format.signed(shift)), low !== null && h("small", `${format.signed(low)} to ${format.signed(high)}`)),
  );
}
