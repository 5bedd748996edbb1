// Form controls, all native underneath, so that keyboards and screen readers work as usual.
import { h } from "./dom.js";
import * as format from "./format.js";

const TYPING_PAUSE = 200;
export const MOST_ROWS = 1000; // the API's limit

export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));
export const checkbox = (label, properties) => h("label.check", h("input", { type: "checkbox", ...properties }), label);

/** Each option is [value, text]. */
export const select = (options, value, onPick) =>
  h("select", { value, onchange: ({ target }) => onPick(target.value) }, options.map(([each, text]) => h("option", { value: each }, text)));

export function searchBox(label, value, onSearch, placeholder = "") {
  let timer;
  const input = h("input", { type: "search", value, placeholder, maxLength: 256, autocomplete: "off", spellcheck: false });
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && onSearch(input.value), TYPING_PAUSE);
  };
  return field(label, input);
}

/** A row of radio buttons. `name` must be unique on the page. */
export const choices = (name, label, values, chosen, onPick, text = String) =>
  h(".choices", { role: "radiogroup", ariaLabel: label }, values.map((value) =>
    h("label",
      h("input", { type: "radio", name, id: `${name}-${value}`, checked: value === chosen, onchange: () => onPick(value) }),
      h("span", text(value)),
    ),
  ));

/** How many rows are shown, and a way to more. */
export const showMore = (name, shown, total, onMore) => [
  h("span.muted", { role: "status" }, shown < total ? `${format.count(shown)} of ${format.count(total)}` : `${format.count(total)} in all`),
  shown < Math.min(total, MOST_ROWS) && h("button.small", { id: `more-${name}`, onclick: () => onMore(Math.min(3 * shown, MOST_ROWS)) }, "Show more"),
];

/** Resolves to whether the person agreed. Leaving the view, which aborts `signal`, is a no. */
export function confirmed(question, consequence, action, signal) {
  const dialog = h("dialog", { ariaLabel: question },
    h("h2", question),
    h("p", consequence),
    h(".actions",
      h("button", { onclick: () => dialog.close() }, "Cancel"),
      h("button.primary", { onclick: () => dialog.close("yes") }, action),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
