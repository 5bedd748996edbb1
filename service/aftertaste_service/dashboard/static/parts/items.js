// Items in lists, with enough beside each name to tell it from its namesakes.
import { href } from "./address.js";
import { h } from "./dom.js";
import * as format from "./format.js";
import { ranking } from "./layout.js";

const SHOWN_ATTRIBUTES = 2;
const SHORT = 40;

export const itemLink = ({ item, name }, values) => h("a", { href: href(["items", item], values) }, h("bdi", name));

export const attributeText = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : [value].flat().join(", "));

/** Its categories and a few attributes; and its id, where the name alone could be another item's. */
export function aboutItem({ item, name, categories, attributes }, among = []) {
  const generic = categories.some((category) => category.toLowerCase().includes(name.toLowerCase()));
  const ambiguous = generic || among.some((other) => other.name === name && other.item !== item);
  const short = Object.entries(attributes).filter(([, value]) => typeof value !== "boolean" && attributeText(value).length <= SHORT);
  const words = short.filter(([, value]) => typeof value !== "number" && !name.includes(value)).map(([, value]) => attributeText(value));
  const numbers = short.filter(([, value]) => typeof value === "number").map((pair) => pair.join("\u00a0"));
  return [categories.join(", "), ...[...words, ...numbers].slice(0, SHOWN_ATTRIBUTES), ambiguous && `id\u00a0${item}`].filter(Boolean).join(" · ");
}

/** `value` and `remark` are functions of the row, and `link` is what the links carry. */
export const itemList = (rows, value, { remark, link } = {}) =>
  ranking(rows.map((row) => [[itemLink(row, link), h("small", aboutItem(row, rows))], remark?.(row), value(row)]));

export const recommendations = (rows, link, action) =>
  rows.length
    ? itemList(rows, (row) => [format.rating(row.predicted_rating), action?.(row)], { remark: (row) => h("em", row.reason), link })
    : h("p.muted", "There is nothing left to recommend.");
