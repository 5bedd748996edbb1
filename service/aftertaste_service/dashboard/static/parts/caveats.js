// What views may say about change with experience, given what the run found.
import { h } from "./dom.js";
import * as format from "./format.js";
import { notice } from "./states.js";

const caveat = (finding, ...rest) => notice(h("strong", finding), rest.filter(Boolean).map((sentence) => ` ${sentence}`));

export const noProgression = (consequence) =>
  caveat("These ratings show no progression.", "There is no clear sign that tastes here change with experience.", consequence);

/** Nothing, where some item has a verdict and shifts by enough to notice. */
export function weakShifts(site, consequence) {
  if (!site.show_levels) return noProgression(consequence);
  if (!site.intervals) return caveat("These shifts are untested.", "The paper’s model gives no intervals and no verdicts, so some of them are chance.");
  if (!site.acquired && !site.outgrown) {
    return caveat("No item is clearly acquired or outgrown.", "Ratings change with experience here, but for no item clearly more than for others of its quality.", consequence);
  }
  return !site.large_shifts && caveat("Tastes change only slightly here.", "No acquired or outgrown taste shifts by a twentieth of the rating scale.", consequence);
}

/** What the run found among the members whom it held out. */
export function heldOutCheck({ check, progression }) {
  if (!check) return null;
  const method = "The run estimated shifts from half of the members, and checked them on the other half: ";
  const evidence = `z\u00a0=\u00a0${check.evidence.toFixed(1).replace("-", "−")}`;
  if (!progression) return `${method}the evidence was too weak to claim any change (${evidence}).`;
  return [method, h("strong", `${format.percent(check.come_true)} of the promised change came true`), ` (${evidence}).`];
}

/** [label, reason]. A clear shift with no verdict is mostly people mellowing: poor items rise and hyped ones sink. */
export function verdict({ scale }, row) {
  const middle = (scale.low + scale.high) / 2;
  if (row.verdict === "acquired") return ["Acquired taste", "experts like it, and it gains more than others of its quality"];
  if (row.verdict === "outgrown") return ["Outgrown", "beginners like it, and it loses more than others of its quality"];
  if (row.low > 0) {
    return row.expert_rating > middle
      ? ["Gains like its peers", "not clearly more than others of its quality do"]
      : ["Gains, but still disliked", "experts too rate it below the middle of the scale"];
  }
  if (row.high < 0) {
    return row.beginner_rating > middle
      ? ["Loses like its peers", "not clearly more than others of its quality do"]
      : ["Loses, and was never liked", "beginners too rate it below the middle of the scale"];
  }
  return ["No clear shift", row.ratings ? "its interval includes zero" : "nobody has rated it"];
}
