// Conditions on items' attributes, as the API's `where` takes them.
import { field, select } from "../parts/controls.js";
import { fill, h } from "../parts/dom.js";

const ON_TEXT = [["=", "is"], ["!=", "is not"]];
const ON_NUMBERS = [[">=", "is at least"], ["<=", "is at most"], ...ON_TEXT];

function worded(condition) {
  const [, name, operator, value] = /^([^=!<>]+)([=!<>]=?)(.*)$/s.exec(condition) ?? [];
  const words = ON_NUMBERS.find(([each]) => each === operator)?.[1];
  return words ? `${name} ${words} ${value.replaceAll("|", " or ")}` : condition;
}

export function attributeFilters(attributes, given, onChange) {
  let conditions = given;
  const [chips, test, values] = [h(".actions"), h("select"), h("datalist", { id: "attribute-values" })];
  const value = h("input", { type: "text", required: true, autocomplete: "off" });
  value.setAttribute("list", values.id);
  const attribute = select(attributes.map(({ name }) => [name, name]), attributes[0]?.name, offer);

  function offer(name) {
    const { numeric, values: known } = attributes.find((each) => each.name === name);
    fill(test, (numeric ? ON_NUMBERS : ON_TEXT).map(([each, text]) => h("option", { value: each }, text)));
    fill(values, known.map((each) => h("option", { value: each })));
    Object.assign(value, { value: "", inputMode: numeric ? "decimal" : "text" });
  }

  function change(changed) {
    conditions = changed;
    showChips();
    onChange(conditions);
  }

  function showChips() {
    fill(chips, conditions.map((condition) => {
      const onclick = () => {
        change(conditions.filter((each) => each !== condition));
        (chips.firstChild ?? summary).focus();
      };
      return h("button.small.chip", { ariaLabel: `Remove the filter: ${worded(condition)}`, onclick }, h("bdi", worded(condition)), " ×");
    }));
  }

  function onsubmit(event) {
    event.preventDefault();
    const typed = value.value.trim();
    const written = value.inputMode === "decimal" ? typed.replace(/^(-?\d+),(\d{1,2})$/, "$1.$2") : typed;
    change([...new Set([...conditions, attribute.value + test.value + written])]);
    value.value = "";
  }

  const summary = h("summary", `Filter by ${attributes.length > 3 ? "an attribute" : attributes.map(({ name }) => name).join(", ")}`);
  showChips();
  if (!attributes.length) return chips;
  offer(attributes[0].name);
  return [
    h("details", summary,
      h("form.filters", { onsubmit }, field("Attribute", attribute), field("Condition", test), field("Value", value), values, h("button", "Add filter"))),
    chips,
  ];
}
