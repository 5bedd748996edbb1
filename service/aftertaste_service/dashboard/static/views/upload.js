// Importing a file. Every change of file or option is tried as a dry run first, and only that preview offers "Import".
import { send } from "../parts/api.js";
import { checkbox, field, select } from "../parts/controls.js";
import { fill, h, refill } from "../parts/dom.js";
import { card } from "../parts/layout.js";
import { complaint } from "../parts/states.js";
import { account } from "./upload-account.js";

const ROLES = {
  ratings: { user: "Person", item: "Item", rating: "Rating", time: "Time", name: "Item’s name", categories: "Categories" },
  items: { item: "Item", name: "Name", categories: "Categories", hidden: "Hidden" },
};
const KINDS = [["ratings", "Ratings"], ["items", "Items’ names and categories"]];
const DATES = [["", "Work it out"], ["day-first", "Day first"], ["month-first", "Month first"], ["year-first", "Year first"]];
// No column can have this name, since a comma separates the choices.
const UNDECIDED = ",";

export function upload(site, onImported) {
  const options = { kind: "ratings" };
  const picker = h("input", { type: "file", onchange: () => afresh() });
  const [mapping, result] = [h(".filters"), h(".region", { role: "status", tabIndex: -1 })];
  let [chosen, sending] = [{}, new AbortController()];

  async function run(dry) {
    sending.abort();
    const [file] = picker.files;
    result.ariaBusy = null;
    if (!file) return fill(result);
    const { signal } = (sending = new AbortController());
    const columns = Object.entries(chosen).map((pair) => pair.join("=")).join(",");
    fill(result, h("p.loading", `${dry ? "Reading" : "Importing"} ${file.name}…`));
    // An import cannot be called back, so nothing may change under it.
    [result.ariaBusy, controls.disabled] = [true, !dry];
    try {
      const summary = await send(["imports"], { ...options, name: file.name, columns, dry_run: dry }, file, signal);
      const read = summary.ratings_file ?? summary.items_file;
      showColumns(dry ? read.found_columns : [], read.columns);
      fill(result, account(summary, read), dry && h(".actions", h("button.primary", { onclick: () => run(false) }, "Import"), h("span.muted", "Nothing is stored until you do.")));
      if (!dry) {
        picker.value = "";
        result.focus();
        onImported();
      }
    } catch (error) {
      if (signal.aborted) return;
      if (error.columns) showColumns(error.columns, null);
      fill(result, complaint(error.message.replace(/Say which with columns=.*|Correct columns\./, "Choose the columns above.")));
      more.open ||= /\b(scale|dates|row_order|sheet|encoding|widen|unrated|user|anonymous)(=|\.$)/.test(error.message);
    }
    [result.ariaBusy, controls.disabled] = [null, false];
  }

  function afresh() {
    chosen = {};
    fill(mapping);
    run(true);
  }

  function showColumns(found, read) {
    const named = found.map((name, index) => [name.includes(",") ? String(index + 1) : name, name]);
    const menu = [...(read ? [] : [[UNDECIDED, "Work it out"]]), ["", "None"], ...named];
    refill(mapping, found.length > 0 && Object.entries(ROLES[options.kind]).map(([role, label]) => {
      const value = chosen[role] ?? (read ? (named.find(([, name]) => name === read[role])?.[0] ?? "") : UNDECIDED);
      const control = select(menu, value, (column) => {
        if (column === UNDECIDED) delete chosen[role];
        else chosen[role] = column;
        run(true);
      });
      return field(`${label} column`, Object.assign(control, { id: `column-${role}` }));
    }));
  }

  const set = (name) => (value) => {
    options[name] = value;
    run(true);
  };
  const text = (name, placeholder = "") => h("input", { type: "text", placeholder, onchange: ({ target }) => set(name)(target.value.trim()) });
  const flag = (name, label) => checkbox(label, { onchange: ({ target }) => set(name)(target.checked) });
  // The server's messages name its parameters, so the labels do too.
  const more = h("details", h("summary", "Options"),
    h(".filters",
      field("Scale", text("scale", `such as ${site.scale ? `${site.scale.low}:${site.scale.high}` : "1:5"}`), "scale"),
      field("Dates", select(DATES, "", set("dates")), "dates"),
      field("Sheet", text("sheet"), "sheet"),
      field("Encoding", text("encoding"), "encoding"),
      field("Means not rated", text("unrated"), "unrated"),
      field("Everyone without an account", text("anonymous"), "anonymous"),
      field("The one person", text("user"), "user"),
    ),
    flag("row_order", "The file has no times, and its rows are in time order (row_order)"),
    flag("widen", "Widen the site’s scale to hold the file’s (widen)"),
    flag("overwrite", "Undo corrections and deletions made through the API (overwrite)"),
  );
  const kind = select(KINDS, options.kind, (value) => afresh((options.kind = value)));
  const controls = h("fieldset.region", h(".filters", field("The file holds", kind), field("File", picker)), mapping, more);
  return card("Upload a file", "You will see how it is read before anything is stored.", controls, result);
}
