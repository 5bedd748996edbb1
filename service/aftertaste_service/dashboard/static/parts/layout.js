// What views are built from.
import { href } from "./address.js";
import { h } from "./dom.js";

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

/**
 * `cells` maps each heading to a function of the row. A heading that starts with # is over numbers.
 * `header(text)` gives a heading's properties and content. Where the columns do not fit, each row wraps.
 */
export function table(label, rows, cells, header = (text) => [{}, text]) {
  const shown = Object.entries(cells).filter(([, cell]) => cell)
    .map(([heading, cell]) => ({ text: heading.replace(/^#/, ""), kind: heading.startsWith("#") ? ".number" : "", cell }));
  const heading = ({ text, kind }) => {
    const [properties, content] = header(text);
    return h(`th${kind}`, { scope: "col", ...properties }, content);
  };
  const filled = (row) => shown.map(({ text, kind, cell }) => h(`td${kind}`, { style: { "--heading": JSON.stringify(text) } }, cell(row)));
  const size = shown.length > 5 ? ".widest" : shown.length > 4 ? ".wide" : "";
  return h(`.table${size}`, h("table", { ariaLabel: label },
    h("thead", h("tr", shown.map(heading))),
    h("tbody", rows.map((row) => h("tr", filled(row)))),
  ));
}

/** Each row is [name, remark, value]. */
export const ranking = (rows) =>
  h("ol.ranking", rows.map(([name, remark, value]) =>
    h("li", h("div", name, remark && h("small", remark)), value && h("span.value", value)),
  ));

/** The server's sentences put commands between backticks. */
export const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));

export const personLink = (user) => h("a", { href: href(["people", user]) }, h("bdi", user));
