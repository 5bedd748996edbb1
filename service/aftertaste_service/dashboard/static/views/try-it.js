// A visitor's ratings live in the address, and the server stores none of them.
import { remember } from "../parts/address.js";
import { get, post } from "../parts/api.js";
import { weakShifts } from "../parts/caveats.js";
import { choices, searchBox } from "../parts/controls.js";
import { h, refill } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { card, itemLink, recommendations, view } from "../parts/layout.js";
import { stairs } from "../parts/levels.js";
import { region } from "../parts/states.js";

const OFFERED = 8;
const PLAYED = 12; // ratings that the two buttons fill in

export async function tryIt({ site, query }) {
  const steps = ratingSteps(site.scale);
  const [{ items: starters }, rated] = await Promise.all([get(["dashboard", "starters"]), fromLink(site.scale, query)]);
  const [offer, standing] = [h("ul.to-rate"), h(".standing", { role: "status" })];
  let q = "";
  let offered = [];
  let asked = 0;

  const list = region(async () => {
    const call = ++asked;
    const ratings = [...rated.values()].map(({ item, rating }) => ({ item, rating }));
    const reply = await post(["visitors", "recommendations"], { ratings });
    if (call === asked) refill(standing, level(site, reply, ratings.length));
    return recommendations(reply.items);
  });

  function changed() {
    const rows = [...rated.values()];
    remember({ item: rows.map((row) => row.item), rating: rows.map((row) => row.rating) });
    list.reload();
    showOffer();
  }

  function row(entry) {
    const { item, name, categories = [] } = entry;
    const id = `rate-${encodeURIComponent(item)}`;
    const rate = (rating) => changed(rated.set(item, { ...entry, rating }));
    const forget = () => {
      document.getElementById(`${id}-${steps[0]}`).focus();
      changed(rated.delete(item));
    };
    return h("li",
      h("div", itemLink(entry), h("small", categories.join(", "))),
      choices(id, `Your rating of ${name}`, steps, rated.get(item)?.rating, rate),
      h("button.quiet", { ariaLabel: `Remove your rating of ${name}`, disabled: !rated.has(item), onclick: forget }, "×"),
    );
  }

  // Rows keep their places as they are rated, and fresh ones join at the end.
  function showOffer() {
    if (!q) {
      const listed = new Map([...offered, ...rated.values()].map((entry) => [entry.item, entry]));
      const wanted = Math.max(OFFERED, rated.size + 3);
      for (const entry of starters) if (listed.size < wanted || listed.has(entry.item)) listed.set(entry.item, entry);
      offered = [...listed.values()];
    }
    refill(offer, offered.map(row));
  }

  const found = region(async () => {
    const text = q;
    const { items } = text ? await get(["items"], { q: text, limit: OFFERED }) : { items: [] };
    if (text === q) showOffer((offered = items));
    return text && !items.length ? h("p.muted", { role: "status" }, `No item matches “${text}”.`) : offer;
  });
  const search = searchBox("Find something you know", "", (text) => found.reload((q = text.trim())));

  function rateAs(index) {
    const nearest = (value) => steps.toSorted((a, b) => Math.abs(a - value) - Math.abs(b - value))[0];
    rated.clear();
    if (index !== undefined) for (const entry of starters.slice(0, PLAYED)) rated.set(entry.item, { ...entry, rating: nearest(entry.by_level.at(index)) });
    if (!q) offered = [];
    changed();
  }

  return view("Try it", `Rate a few items, and watch your ${site.show_levels ? "level and your " : ""}list change. Nothing is stored.`,
    weakShifts(site, "Your list will follow your ratings, but a few of them say little about your level."),
    h(".columns.try",
      card("Your ratings", `From ${site.scale.low}, the worst, to ${site.scale.high}, the best.`,
        h(".actions",
          site.large_shifts && [
            h("button", { onclick: () => rateAs(0) }, "Rate like a beginner"),
            h("button", { onclick: () => rateAs(-1) }, "Rate like an expert"),
          ],
          h("button", { onclick: () => rateAs() }, "Start again"),
        ),
        search,
        found,
      ),
      h(".region", standing, card("Your list", "What you are likely to try and enjoy, with your predicted rating.", list)),
    ),
  );
}

function level(site, { level: reached, confidence }, ratings) {
  if (!reached) return [stairs(site, 0), h("div", h("strong", "No ratings yet"), h("small", "Until there are, the list is what is popular."))];
  if (!site.show_levels) return h("div", h("strong", format.plural(ratings, "rating")), h("small", "The list now follows your taste."));
  const sure = `${confidence == null ? "From" : `${format.chance(confidence)} sure, from`} ${format.plural(ratings, "rating")}`;
  return [stairs(site, reached), h("div", h("strong", `Level ${reached} of ${site.levels}`), h("small", sure))];
}

/** Whole numbers where the scale has few enough, or else five even steps. */
function ratingSteps({ low, high }) {
  const whole = Math.floor(high) - Math.ceil(low) + 1;
  if (whole >= 4 && whole <= 11) return Array.from({ length: whole }, (_, n) => Math.ceil(low) + n);
  return [low, ...[1, 2, 3].map((n) => Number((low + (n * (high - low)) / 4).toPrecision(4))), high];
}

/** Leaves out what the link holds that is no longer in the catalogue or on the scale. */
async function fromLink({ low, high }, query) {
  const [ids, ratings] = [query.getAll("item"), query.getAll("rating").map(Number)];
  const { items } = ids.some(Boolean) ? await get(["dashboard", "items"], { item: ids }) : { items: [] };
  const entries = items.map((entry) => ({ ...entry, rating: ratings[ids.indexOf(entry.item)] }));
  return new Map(entries.filter(({ rating }) => rating >= low && rating <= high).map((entry) => [entry.item, entry]));
}
