import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { MOST_ROWS, searchBox, showMore } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, personLink, table, view } from "../parts/layout.js";
import { levelBadge } from "../parts/levels.js";
import { region } from "../parts/states.js";

const LISTED = 13;

export function people({ site, query }) {
  let [q, rows] = [query.get("q") ?? "", Math.min(Number(query.get("rows")) || LISTED, MOST_ROWS)];
  const listing = (label, users) => table(label, users, {
    Person: ({ user }) => personLink(user),
    Level: site.show_levels && (({ level }) => (level ? levelBadge(site, level) : h("span.muted", "New since the last run"))),
    "#Ratings": ({ ratings }) => format.count(ratings),
  });
  const found = region(async () => {
    const { users, total } = await get(["users"], { q: q.trim(), limit: rows });
    if (!users.length) return h("p.muted", { role: "status" }, q ? `Nobody’s id holds “${q}”.` : "Nobody has a rating.");
    return [listing("People", users), h(".actions", showMore("people", users.length, total, (more) => change(q, more)))];
  });
  function change(text, limit) {
    [q, rows] = [text, limit];
    remember({ q, rows: rows !== LISTED && rows });
    found.reload();
  }
  const search = searchBox("Search by id", q, (text) => change(text, LISTED));
  const examples = () => region(async () => listing("People at each level", (await get(["dashboard", "people"])).users));
  return view("People", "Pick someone to follow their ratings over time, and see what Aftertaste recommends to them.",
    !site.show_levels && noProgression("Levels are left out here, since they say little."),
    columns(
      card("Find a person", "The most active come first.", search, found),
      site.show_levels && card("At each level", "A few people with long histories.", examples()),
    ),
  );
}
