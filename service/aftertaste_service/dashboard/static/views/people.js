import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { searchBox } from "../parts/controls.js";
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, columns, personLink, table, view } from "../parts/layout.js";
import { levelBadge } from "../parts/levels.js";
import { region } from "../parts/states.js";

const LISTED = 13;

export function people({ site, query }) {
  let q = query.get("q") ?? "";
  const listing = (label, users) => table(label, users, {
    Person: ({ user }) => personLink(user),
    Level: site.show_levels && (({ level }) => (level ? levelBadge(site, level) : h("span.muted", "New since the last run"))),
    "#Ratings": ({ ratings }) => format.count(ratings),
  });
  const found = region(async () => {
    const { users } = await get(["users"], { q: q.trim(), limit: LISTED });
    if (!users.length) return h("p.muted", { role: "status" }, `Nobody’s id holds “${q}”.`);
    return [h("p.muted", { role: "status" }, q ? "The closest matches." : "Those who have rated most."), listing("People", users)];
  });
  const search = searchBox("Search by id", q, (text) => {
    remember({ q: (q = text) });
    found.reload();
  });
  const examples = () => region(async () => listing("People at each level", (await get(["dashboard", "people"])).users));
  return view("People", "Pick someone to see their ratings over time, and what Aftertaste recommends to them.",
    !site.show_levels && noProgression("Levels are left out here, since they say little."),
    columns(
      card("Find a person", null, search, found),
      site.show_levels && card("At each level", "A few people with long histories.", examples()),
    ),
  );
}
