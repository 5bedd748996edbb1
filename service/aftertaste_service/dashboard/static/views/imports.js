// The latest imports, and taking one back.
import { get, post } from "../parts/api.js";
import { confirmed } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, table } from "../parts/layout.js";
import { when } from "../parts/runs.js";
import { complaint, following } from "../parts/states.js";

const contents = ({ ratings, events, items }) =>
  [[ratings, "rating"], [events, "event"], [items, "item"]].filter(([number]) => number).map((pair) => format.plural(...pair)).join(", ") || "nothing";

export function imports(signal, onUndone) {
  const message = h(".region", { role: "status", tabIndex: -1 });

  async function undo(row) {
    const consequence = `It added or changed ${contents(row)}. What it replaced returns, and later writes through the API stay. The live model serves until the next run.`;
    if (!(await confirmed(`Undo the import of ${row.files}?`, consequence, "Undo", signal))) return;
    fill(message, h("p.loading", "Undoing…"));
    await post(["imports", "undo"], { id: row.id }).then(
      (undone) => fill(message, h("p.notice.good", h("strong", "Took back "), h("bdi", undone.files), `: ${contents(undone)}.`)),
      (error) => fill(message, complaint(error.message)),
    );
    await list.reload();
    message.focus();
    onUndone();
  }

  const list = following(signal, () => get(["imports"]), ({ imports: rows }) => {
    const latest = rows.find((row) => !row.undone_at);
    const button = (row) => h("button.small", { id: "undo", ariaLabel: `Undo import ${row.id}`, onclick: () => undo(row) }, "Undo");
    return rows.length > 0 && card("Imports", "The latest that stands can be undone, and then the one before it.",
      table("Imports", rows, {
        File: (row) => [h("bdi.file", row.files), h("small", when(row.created_at))],
        "Added or changed": contents,
        "#Action": (row) => (row.undone_at ? h("span.outcome.plain", "Undone") : row === latest && button(row)),
      }),
    );
  });
  function reload() {
    fill(message);
    return list.reload();
  }
  return Object.assign(h(".region", message, list), { reload });
}
