// What can be said about a file. The server's advice names its parameters, which become buttons here.
import { checkbox, field, select } from "../parts/controls.js";
import { h } from "../parts/dom.js";

export const KINDS = { ratings: "Ratings", items: "Items", events: "Events" };

const TYPING_PAUSE = 600; // each preview sends the whole file
const DATES = [["", "Work it out"], ["day-first", "Day first"], ["month-first", "Month first"], ["year-first", "Year first"], ["unix", "Unix time"]];
const EVENT_KINDS = [["", "As in the file"], ...["shown", "viewed", "saved", "tried", "dismissed"].map((kind) => [kind, kind])];
const LABELS = {
  scale: "Scale",
  dates: "Dates",
  sheet: "Sheet",
  encoding: "Encoding",
  unrated: "Means not rated",
  anonymous: "Stands for many people",
  user: "The one person",
  category_separator: "Category separator",
  event_kind: "Kind of every event",
  row_order: "The file has no times, and its rows are in time order",
  widen: "Widen the site’s scale",
  overwrite: "Replace corrections and deletions made through the API",
};
const SWITCHES = ["row_order", "widen", "overwrite"];
const PARAMETER = new RegExp(String.raw`(?<![\w'=])(kind|columns|${Object.keys(LABELS).join("|")})=(\S*?)(?=[.,;)]*(?:\s|$))`, "g");
const PLACEHOLDER = /(^|=)(LOW:HIGH|ID|COLUMN|NAME)(,|$)/;

export function uploadOptions(site, { onEdit, onChange, onKind, onColumns }) {
  const [values, controls] = [{}, {}];
  let timer;

  function set(name, value) {
    clearTimeout(timer);
    values[name] = value;
    onChange();
  }

  // The preview goes at the first key, so that Import is never offered for options that have since changed.
  function text(name) {
    const oninput = ({ target }) => {
      onEdit();
      clearTimeout(timer);
      values[name] = target.value.trim();
      timer = setTimeout(onChange, TYPING_PAUSE);
    };
    return h("input", { type: "text", oninput });
  }

  for (const name of Object.keys(LABELS).filter((each) => !SWITCHES.includes(each))) {
    const menu = { dates: DATES, event_kind: EVENT_KINDS }[name];
    controls[name] = menu ? select(menu, "", (value) => set(name, value)) : text(name);
  }
  controls.scale.placeholder = `such as ${site.scale ? `${site.scale.low}:${site.scale.high}` : "1:5"}`;
  const fields = Object.entries(controls).map(([name, control]) => field(LABELS[name], control));
  const switches = SWITCHES.map((name) => {
    const box = checkbox(LABELS[name], { onchange: ({ target }) => set(name, target.checked) });
    controls[name] = box.firstChild;
    return box;
  });
  const element = h("details", h("summary", "Options"), h(".filters", fields), switches);

  /** [text, what taking the advice does] */
  function advice(name, written) {
    const value = new URLSearchParams(`value=${written}`).get("value");
    if (name === "kind") return [`a file of ${value}`, () => Object.hasOwn(KINDS, value) && onKind(value)];
    if (name === "columns") {
      const pairs = value.split(",").map((pair) => pair.split(/=(.*)/s, 2));
      if (PLACEHOLDER.test(value)) return ["the column menus above."];
      return [pairs.map(([role, column]) => `${role}: ${column || "none"}`).join(", "), () => onColumns(Object.fromEntries(pairs))];
    }
    const [control, isSwitch, open] = [controls[name], SWITCHES.includes(name), PLACEHOLDER.test(value)];
    const take = () => {
      element.open = true;
      control.focus();
      if (open) return;
      // Several people may stand for many, and an empty value is advice too: arrays keep both.
      const given = name === "anonymous" && value ? [values[name] || [], value].flat() : [value];
      Object.assign(control, isSwitch ? { checked: true } : { value: given.join(", ") });
      set(name, given);
    };
    return [isSwitch || open ? LABELS[name] : `${LABELS[name]}: ${value || "empty"}`, take];
  }

  function worded(message, part) {
    const sentence = message.replace("so give it without kind=items", "so give it as kind=ratings")
      .replace(/\b(with|Correct) (encoding|columns|sheet)\./g, (_, verb, name) => `${verb} ${name}=NAME.`);
    // Splitting leaves text, then each parameter's name and value in turn.
    const pieces = sentence.split(PARAMETER);
    return pieces.map((piece, n) => [piece, n % 3 === 1 && part(...advice(piece, pieces[n + 1])), null][n % 3]);
  }

  return {
    element,
    values,
    explain: (message) => worded(message, (label, onclick) => (onclick ? h("button.small.advice", { onclick }, label) : label)),
    plainly: (message) => worded(message, (label) => `“${label}”`),
  };
}
