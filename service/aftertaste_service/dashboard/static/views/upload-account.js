// How a file was read, or would be.
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { attributeText } from "../parts/items.js";
import { facts, table } from "../parts/layout.js";
import { notice } from "../parts/states.js";

const KEPT = "left as the API changed them";
const HEADINGS = { user: "Person", text: "Review" };

/** `worded` turns the server's notes into the page's terms. */
export function account(summary, kind, worded) {
  const file = summary[`${kind}_file`];
  const next = { ratings: " The next run will train on it. If items’ names are in another file, upload that next." }[kind];
  return [
    summary.dry_run
      ? h("p", h("strong", "Preview: "), h("bdi", file.name), ` holds ${kind}, in ${format.plural(file.rows, "row")} of ${file.layout}.`)
      : h("p.notice.good", h("strong", "Imported "), h("bdi", file.name), ".", summary.import_id ? next : " It changed nothing."),
    { ratings, items, events }[kind](summary, file),
    summary.dry_run && file.sample.length > 0 && [h("h3", "A few rows, as they are read"), sample(file.sample)],
    kind === "ratings" && namesStay(summary, file),
    file.notes.map((note) => h("p.muted", worded(note))),
    file.examples.length > 0 && rejections(file),
  ];
}

/** Each pair is [number, what became of them]. */
const others = (...pairs) => pairs.filter(([number]) => number).map(([number, fate]) => `${format.count(number)} ${fate}`).join("; ");

function ratings(summary) {
  const rest = others([summary.corrected, "replacing a stored value"], [summary.repeated, "repeated"],
    [summary.conflicts, "in conflict with another row"], [summary.protected, KEPT], [summary.rejected, "rejected"]);
  return facts(
    ["Ratings", format.count(summary.imported), rest],
    ["People", format.count(summary.users), `${format.count(summary.users_with_history)} with enough ratings to show a change of level`],
    ["Items", format.count(summary.items), `${format.count(summary.items_added)} new`],
    ["Scale", summary.scale?.replace(":", " to ") ?? "–", summary.scale_inferred && "inferred from the ratings"],
    summary.first && ["Dates", format.month(summary.first), `to ${format.month(summary.last)}`],
  );
}

const items = (summary, { attributes }) => facts(
  ["New items", format.count(summary.items_added)],
  ["Changed", format.count(summary.items_changed), others([summary.items_protected, KEPT])],
  ["Attributes", format.count(Object.keys(attributes).length), Object.entries(attributes).map(([name, type]) => `${name} (${type})`).join(", ")],
);

const events = (summary) => facts(
  ["Events", format.count(summary.events_imported),
    others([summary.events_repeated, "repeated"], [summary.events_protected, KEPT], [summary.events_rejected, "rejected"])],
  ["People", format.count(summary.users)],
  ["New items", format.count(summary.items_added)],
);

function namesStay({ items: rated, items_added: added }, { columns }) {
  const given = [columns.name && "names", columns.categories && "categories"].filter(Boolean).join(" and ");
  return given && rated > added && notice(h("strong", `Stored ${given} will stay. `),
    `The site has ${format.count(rated - added)} of these items already, and a ratings file only fills gaps. `,
    "To replace what is stored, undo the import that stored it, or upload a file of items.");
}

function sample(rows) {
  const text = (value) => (value?.constructor === Object
    ? Object.entries(value).map(([name, each]) => `${name}: ${attributeText(each)}`).join("; ")
    : attributeText(value ?? ""));
  const cell = (role) => (row) => (role === "time" ? format.moment(row.time) : h("bdi", text(row[role])));
  const roles = [...new Set(rows.flatMap(Object.keys))];
  return table("Sample rows", rows, Object.fromEntries(roles.map((role) => [HEADINGS[role] ?? role[0].toUpperCase() + role.slice(1), cell(role)])));
}

const rejections = ({ reasons, examples }) => table("Rejected rows", Object.entries(reasons), {
  "Rejected for": ([reason]) => reason,
  "#Rows": ([, rows]) => format.count(rows),
  "Such as": ([reason]) =>
    examples.filter((row) => row.reason === reason).map(({ line, value }) => `line ${format.count(line)}${value ? ` (${value})` : ""}`).join("; "),
});
