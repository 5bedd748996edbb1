// How a file was read, or would be.
import { h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { facts, table } from "../parts/layout.js";

const OTHER_ROWS = {
  corrected: "replace a stored value",
  repeated: "are repeats",
  conflicts: "conflict with another row",
  protected: "stay as the API changed them",
};

export function account(summary, file) {
  const rows = `${format.plural(file.rows, "row")} of ${file.layout}`;
  return [
    summary.dry_run
      ? h("p", h("strong", "Preview: "), h("bdi", file.name), ` has ${rows}.`)
      : h("p.notice.good", h("strong", "Imported "), h("bdi", file.name), ".", summary.ratings_file && " The next run will train on it. If items’ names are in another file, upload that next."),
    summary.ratings_file ? ratings(summary) : items(summary),
    file.notes.map((note) => h("p.muted", note)),
    file.examples.length > 0 && rejections(file),
  ];
}

function ratings(summary) {
  const others = Object.entries(OTHER_ROWS).filter(([name]) => summary[name]).map(([name, what]) => `${format.count(summary[name])} ${what}`);
  return facts(
    ["Ratings", format.count(summary.imported), [...others, `${format.count(summary.rejected)} rejected`].join("; ")],
    ["People", format.count(summary.users), `${format.count(summary.users_with_history)} with enough ratings to show a change of level`],
    ["Items", format.count(summary.items), `${format.count(summary.items_added)} new`],
    ["Scale", summary.scale?.replace(":", " to ") ?? "–", summary.scale_inferred && "inferred from the ratings; Options can set it"],
    summary.first && ["Dates", format.month(summary.first), `to ${format.month(summary.last)}`],
  );
}

const items = (summary) => facts(
  ["New items", format.count(summary.items_added)],
  ["Changed", format.count(summary.items_changed)],
  summary.items_protected > 0 && ["Kept", format.count(summary.items_protected), OTHER_ROWS.protected],
);

const rejections = ({ reasons, examples }) => table("Rejected rows", Object.entries(reasons), {
  "Rejected for": ([reason]) => reason,
  "#Rows": ([, rows]) => format.count(rows),
  "Such as": ([reason]) =>
    examples.filter((row) => row.reason === reason).map(({ line, value }) => `line ${format.count(line)}${value ? ` (${value})` : ""}`).join("; "),
});
