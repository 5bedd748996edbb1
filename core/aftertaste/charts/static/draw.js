// Draws the figures that aftertaste.charts defines, and keeps them in step with the page's width and theme.
window.Charts = (() => {
  const NARROW = 520;
  const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const drawn = new Map();

  function themed(figure) {
    const theme = document.documentElement.dataset.theme;
    const dark = theme ? theme === "dark" : prefersDark.matches;
    const pick = (value) =>
      Array.isArray(value) ? value.map(pick) : (/^light-dark\((.+),(.+)\)$/.exec(value)?.[dark ? 2 : 1] ?? value);
    // Only colour attributes are read this way, so a user's text is never taken for a colour.
    const copy = (value) => {
      if (value === null || typeof value !== "object") return value;
      if (Array.isArray(value)) return value.map(copy);
      return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, /color(scale)?$/.test(k) ? pick(v) : copy(v)]));
    };
    return copy(figure);
  }

  function render(element) {
    const state = drawn.get(element);
    const { data, layout } = themed(state.figure);
    state.width = layout.width = element.clientWidth;
    if (layout.width < NARROW) {
      layout.font.size = 11;
      layout.dragmode = false; // a finger on the chart should scroll the page
      layout.height += layout.meta.narrow_height;
    }
    return Plotly.react(element, data, layout, CONFIG);
  }

  const resizes = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      if (target.clientWidth && target.clientWidth !== drawn.get(target)?.width) {
        requestAnimationFrame(() => drawn.has(target) && render(target));
      }
    }
  });

  function renderAll() {
    for (const element of drawn.keys()) (element.isConnected ? render : clear)(element);
  }
  prefersDark.addEventListener("change", renderAll);
  new MutationObserver(renderAll).observe(document.documentElement, { attributeFilter: ["data-theme"] });

  async function draw(element, figure, onPick) {
    for (const other of drawn.keys()) if (!other.isConnected) clear(other);
    drawn.set(element, { figure });
    element.setAttribute("role", "img");
    element.setAttribute("aria-label", figure.layout.meta.label);
    await render(element);
    if (!drawn.has(element)) return;
    resizes.observe(element);
    element.removeAllListeners("plotly_click");
    if (onPick) element.on("plotly_click", ({ points: [point] }) => point.customdata != null && onPick(point.customdata));
  }

  function clear(element) {
    if (!drawn.delete(element)) return;
    resizes.unobserve(element);
    Plotly.purge(element);
  }

  return { draw, clear };
})();
