// What a view says when the site's ratings show little or no change with experience.
import { h } from "./dom.js";
import { notice } from "./states.js";

const caveat = (finding, ...rest) => notice(h("strong", finding), rest.filter(Boolean).map((sentence) => ` ${sentence}`));

export const noProgression = (consequence) =>
  caveat("These ratings show no progression.", "The model found no sign that tastes here change with experience.", consequence);

/** Nothing, where some item shifts clearly and by enough to notice. */
export function weakShifts(site, consequence) {
  if (!site.show_levels) return noProgression(consequence);
  if (!site.shifts) return caveat("No item shifts clearly with experience.", "The model tells levels apart here, but not by which items people like.", consequence);
  return !site.large_shifts && caveat("Tastes change only slightly here.", "No clear shift reaches a twentieth of the rating scale.", consequence);
}
