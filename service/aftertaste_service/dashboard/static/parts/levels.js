// Levels, in the colours that the charts give them. The number is always there too.
import { h } from "./dom.js";

export const colourOf = (site, level) => ({ "--level": site.level_colours[level - 1] });
export const everyLevel = (site) => site.level_colours.map((_, index) => index + 1);
export const levelBadge = (site, level) => h("span.level", { style: colourOf(site, level) }, `Level ${level}`);
export const levelTitle = (site, level) => (level === 1 ? "Beginner" : level === site.levels ? "Expert" : "");

/** A staircase, filled up to `reached`. */
export const stairs = (site, reached) =>
  h("span.stairs", { ariaHidden: true }, everyLevel(site).map((level) =>
    h(level <= reached ? "i.reached" : "i", { style: { ...colourOf(site, level), height: `${(100 * level) / site.levels}%` } }),
  ));
