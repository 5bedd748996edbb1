// What views are built from.
import { href } from "./address.js";
import { h } from "./dom.js";
import * as format from "./format.js";

export const view = (title, lede, ...content) =>
  h(".view", h("header", h("h1", title), lede && h("p.lede", lede)), content);

export const card = (title, about, ...content) =>
  h("section.card", h("header", h("h2", title), about && h("p.muted", about)), content);

export const columns = (...cards) => h(".columns", cards);

/** Each fact is [label, value, remark]. */
export const facts = (...rows) =>
  h("dl.facts", rows.filter(Boolean).map(([label, value, remark]) =>
    h("div", h("dt", label), h("dd", h("strong", value), remark && h("span.muted", remark))),
  ));

/** `cells` maps each heading to a function of the row. A heading that starts with # is over numbers. */
export function table(label, rows, cells) {
  const entries = Object.entries(cells).filter(([, cell]) => cell);
  const kind = (heading) => (heading.startsWith("#") ? ".number" : "");
  // It can scroll sideways on a phone, so the keyboard must be able to reach it.
  return h(".scroller", { role: "group", ariaLabel: label, tabIndex: 0 },
    h("table",
      h("thead", h("tr", entries.map(([heading]) => h(`th${kind(heading)}`, { scope: "col" }, heading.replace("#", ""))))),
      h("tbody", rows.map((row) => h("tr", entries.map(([heading, cell]) => h(`td${kind(heading)}`, cell(row)))))),
    ),
  );
}

/** Each row is [name, remark, value]. */
export const ranking = (rows) =>
  h("ol.ranking", rows.map(([name, remark, value]) =>
    h("li", h("div", name, remark && h("small", remark)), value && h("span.value", value)),
  ));

/** The server's sentences put commands between backticks. */
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const itemLink = ({ item, name }, values) => h("a", { href: href(["items", item], values) }, h("bdi", name));
export const personLink = (user) => h("a", { href: href(["people", user]) }, h("bdi", user));

export const recommendations = (items, values) =>
  items.length
    ? ranking(items.map((row) => [itemLink(row, values), row.reason, format.rating(row.predicted_rating)]))
    : h("p.muted", "There is nothing left to recommend.");
