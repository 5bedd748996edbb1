// Importing a file. Every change of file or option is tried as a dry run first, and only that preview offers "Import".
import { send } from "../parts/api.js";
import { field, select } from "../parts/controls.js";
import { fill, h, refill } from "../parts/dom.js";
import { card } from "../parts/layout.js";
import { complaint } from "../parts/states.js";
import { account } from "./upload-account.js";
import { KINDS, uploadOptions } from "./upload-options.js";

const ROLES = {
  ratings: { user: "Person", item: "Item", rating: "Rating", time: "Time", name: "Item’s name", categories: "Categories" },
  items: { item: "Item", name: "Name", categories: "Categories", hidden: "Hidden" },
  events: { user: "Person", item: "Item", kind: "Kind", time: "Time", list: "List" },
};
// No column can have this name, since a comma separates the choices.
const UNDECIDED = ",";
const ONE_ROW_EACH = 0.95;

export function upload(site, onImported) {
  const chosenFile = h(".region");
  let [current, chosen] = [new AbortController(), null];
  const picker = h("input", { type: "file", onchange: () => choose(picker.files[0]) });

  function choose(file) {
    if (!file) return;
    current.abort();
    current = new AbortController();
    chosen = importing(site, file, controls, current.signal, onImported);
    fill(chosenFile, chosen);
    // Or choosing the same file again, once it is mended, would not count as a change.
    picker.value = "";
  }

  const controls = h("fieldset.region", h("label.button.picker", "Choose a file", picker), chosenFile);
  const element = card("Upload a file", "Ratings, items or events. You will see how it is read before anything is stored.", controls);
  return Object.assign(element, { reload: () => !controls.disabled && chosen?.reload() });
}

/** Ratings under unknown headings can be read as items too, but they repeat each item. */
const isPlausible = ({ items_file: file, items_added: added, items_changed: changed, items_protected: kept }) =>
  !file || added + changed + kept >= ONE_ROW_EACH * file.rows;

/** One file, with options of its own. */
function importing(site, file, controls, replaced, onImported) {
  // A copy, so that what is stored is what was previewed, whatever happens to the file on disk.
  const contents = new Response(file.stream()).blob().catch(() => {
    throw new Error(`The browser could not take a copy of ${file.name}. Choose it again or, if it is very large, use the command line.`);
  });
  const [mapping, result] = [h(".filters"), h(".region", { role: "status", tabIndex: -1 })];
  let [kind, chosen, sending] = ["ratings", {}, new AbortController()];

  const options = uploadOptions(site, { onEdit: () => wait("Reading"), onChange: () => run(true), onKind: changeKind, onColumns: chooseColumns });
  const kinds = select(Object.entries(KINDS), kind, changeKind);
  const settings = h(".region", h(".filters.short", field("The file holds", kinds)), mapping, options.element);

  function wait(doing) {
    sending.abort();
    sending = new AbortController();
    fill(result, h("p.loading", `${doing} `, h("bdi", file.name), "…"));
    result.ariaBusy = true;
    return AbortSignal.any([sending.signal, replaced]);
  }

  /** With `guessing`, a file that the server takes for another kind is tried as that. */
  async function run(dry, guessing = false) {
    const signal = wait(dry ? "Reading" : "Importing");
    const columns = Object.entries(chosen).map((pair) => pair.join("=")).join(",");
    const attempt = async (as) => send(["imports"], { ...options.values, kind: as, name: file.name, columns, dry_run: dry }, await contents, signal);
    // An import cannot be called back, so nothing may change under it.
    controls.disabled = !dry;
    try {
      const summary = await attempt(kind).catch(async (error) => {
        const other = guessing && /give it as kind=(items|events)/.exec(error.message)?.[1];
        const guess = other && (await attempt(other).catch(() => null));
        if (guess && isPlausible(guess)) return guess;
        throw error;
      });
      if (!signal.aborted) show(summary);
    } catch (error) {
      if (signal.aborted) return;
      if (error.columns) showColumns(error.columns, null);
      fill(result, complaint(options.explain(error.message)), error.status !== 422 && h(".actions", h("button", { onclick: () => run(true) }, "Try again")));
    }
    if (!signal.aborted) [result.ariaBusy, controls.disabled] = [null, false];
  }

  function show(summary) {
    kind = Object.keys(KINDS).find((each) => summary[`${each}_file`]);
    kinds.value = kind;
    const read = summary[`${kind}_file`];
    showColumns(read.found_columns, read.columns);
    const confirm = h(".actions", h("button.primary", { onclick: () => run(false) }, "Import"), h("span.muted", "Nothing is stored until you do."));
    fill(result, account(summary, kind, (note) => (summary.dry_run ? options.explain(note) : options.plainly(note))), summary.dry_run && confirm);
    if (summary.dry_run) return;
    settings.remove();
    result.focus();
    onImported();
  }

  function changeKind(picked) {
    [kind, kinds.value, chosen] = [picked, picked, {}];
    fill(mapping);
    run(true);
  }

  function chooseColumns(columns) {
    chosen = Object.fromEntries(Object.entries({ ...chosen, ...columns }).filter(([, column]) => column !== UNDECIDED));
    run(true);
  }

  function showColumns(found, read) {
    const named = found.map((name, index) => [name.includes(",") ? String(index + 1) : name, name]);
    refill(mapping, Object.entries(ROLES[kind]).map(([role, label]) => {
      const column = read?.[role];
      const value = chosen[role] ?? (read ? (named.find(([, name]) => name === column)?.[0] ?? column ?? "") : UNDECIDED);
      // Two columns may have been joined into one.
      const menu = new Map([...(read ? [] : [[UNDECIDED, "Work it out"]]), ["", "None"], ...named]);
      const control = select([...menu, ...(menu.has(value) ? [] : [[value, value]])], value, (picked) => chooseColumns({ [role]: picked }));
      return field(`${label} column`, Object.assign(control, { id: `column-${role}` }));
    }));
  }

  run(true, true);
  // After an undo, a preview is out of date, and so is the news of an import.
  return Object.assign(h(".region", settings, result), { reload: () => (settings.isConnected ? run(true) : fill(result)) });
}
