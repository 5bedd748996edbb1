// The only way that the dashboard makes elements. Strings become text nodes, so users' text is never read as HTML.

/** h("a.button", { href }, "Text"). Properties are optional. Children may be nested arrays; falsy ones but 0 are skipped. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  const { style = {}, ...properties } = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [property, value] of Object.entries(style)) element.style.setProperty(property, value);
  return Object.assign(element, properties);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

/** Replaces an element's children, and gives the focus back to the one that has the same id as before, or else takes it. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  fill(element, children);
  if (focused) (focused.isConnected ? focused : (document.getElementById(focused.id) ?? element)).focus({ preventScroll: true });
}
