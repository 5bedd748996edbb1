// Numbers and times as people read them.

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const UNITS = [["day", 86_400_000], ["hour", 3_600_000], ["minute", 60_000]];

export const count = (number) => number.toLocaleString("en");
export const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
export const rating = (value) => value?.toFixed(Math.abs(value) > 20 ? 1 : 2) ?? "–";
export const error = (value) => value?.toLocaleString("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 }) ?? "–";
export const percent = (share) => `${Math.round(100 * share)}%`;

export const rate = (share) => share.toLocaleString("en", { style: "percent", maximumSignificantDigits: share < 0.1 ? 2 : 3 });
export const gain = (share) => share.toLocaleString("en", { style: "percent", signDisplay: "exceptZero" }).replace("-", "−");

/** An estimate is never shown as a certainty. */
export const chance = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : percent(share));

export const signed = (value) =>
  value
    .toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2, signDisplay: "exceptZero" })
    .replace("-", "−");

/** In UTC, as on the charts. */
export const month = (time) => new Date(time).toLocaleDateString("en", { month: "short", year: "numeric", timeZone: "UTC" });

export function period(from, to) {
  if (from.slice(0, 10) === to.slice(0, 10)) return `on ${new Date(from).toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" })}`;
  return month(from) === month(to) ? `in ${month(from)}` : `from ${month(from)} to ${month(to)}`;
}

export const moment = (time) => `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;

export function fromNow(time) {
  const ahead = new Date(time) - Date.now();
  const [unit, length] = UNITS.find(([, each]) => Math.abs(ahead) >= each) ?? [];
  return unit ? relative.format(Math.round(ahead / length), unit) : "just now";
}
