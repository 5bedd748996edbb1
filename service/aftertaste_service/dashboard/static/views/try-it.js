// A visitor's ratings live in the address, and the server stores none of them.
import { remember } from "../parts/address.js";
import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { choices, searchBox, select } from "../parts/controls.js";
import { h, refill } from "../parts/dom.js";
import * as format from "../parts/format.js";
import { aboutItem, itemLink, recommendations } from "../parts/items.js";
import { card, view } from "../parts/layout.js";
import { stairs } from "../parts/levels.js";
import { region } from "../parts/states.js";

const OFFERED = 8;
const ASKED_ABOUT = 60;
const MOST_BUTTONS = 11;

const byId = (entries) => new Map(entries.map((entry) => [entry.item, entry]));

export async function tryIt({ site, query }) {
  const linked = Object.fromEntries(["item", "rating", "dismissed"].map((name) => [name, query.getAll(name)]));
  const [{ items: starters }, props, opening] = await Promise.all([
    get(["onboarding"], { limit: ASKED_ABOUT }), get(["dashboard", "visitor", "props"]), get(["dashboard", "visitor"], linked),
  ]);
  const [offer, standing] = [h("ul.to-rate"), h(".standing", { role: "status" })];
  let [rated, dismissed] = [byId(opening.rated), byId(opening.dismissed)];
  let [q, offered, asked, wanted] = ["", [], 0, OFFERED];

  const answers = () => ({ item: [...rated.keys()], rating: [...rated.values()].map((entry) => entry.rating), dismissed: [...dismissed.keys()] });

  const list = region(async () => {
    const call = ++asked;
    const reply = call === 1 ? opening : await get(["dashboard", "visitor"], answers());
    if (call === asked) refill(standing, level(site, reply));
    return [recommendations(reply.items, {}, (entry) => notInterested(entry, reply.items.indexOf(entry))), reply.dismissed.length > 0 && dismissals(reply.dismissed)];
  });

  function changed() {
    remember(answers());
    list.reload();
    showOffer();
  }

  // The id goes by place, so that the focus passes to the item that moves up.
  function notInterested(entry, place) {
    const onclick = () => changed(dismissed.set(entry.item, entry));
    return h("button.small.quiet", { id: `dismiss-${place}`, ariaLabel: `Not interested in ${entry.name}`, onclick }, "Not interested");
  }

  function dismissals(entries) {
    const chip = ({ item, name }) => {
      const onclick = () => changed(dismissed.delete(item));
      return h("button.small.chip", { ariaLabel: `Bring back ${name}`, onclick }, h("bdi", name), " ×");
    };
    return h(".actions", h("span.muted", "Not interested:"), entries.map(chip));
  }

  function row(entry) {
    const { item, name } = entry;
    const [id, given] = [`rate-${encodeURIComponent(item)}`, rated.get(item)?.rating];
    const rate = (rating) => changed(rated.set(item, { ...entry, rating }));
    const forget = ({ target }) => {
      target.closest("li").querySelector("input, select").focus();
      changed(rated.delete(item));
    };
    const [label, steps] = [`Your rating of ${name}`, [...new Set([...props.steps, given ?? props.steps[0]])].sort((a, b) => a - b)];
    const menu = () => {
      const options = [...(given === undefined ? [["", "Rate"]] : []), ...steps.reverse().map((step) => [step, String(step)])];
      return Object.assign(select(options, given ?? "", (picked) => rate(Number(picked))), { id, ariaLabel: label });
    };
    return h("li",
      h("div", itemLink(entry), h("small", aboutItem(entry, offered))),
      h(props.steps.length > 6 && props.steps.length <= MOST_BUTTONS ? ".answer.long" : ".answer",
        props.steps.length > MOST_BUTTONS ? menu() : choices(id, label, steps, given, rate),
        h("button.quiet", { ariaLabel: `Remove your rating of ${name}`, disabled: given === undefined, onclick: forget }, "×"),
      ),
    );
  }

  // Rows keep their places as they are rated, and fresh ones join at the end.
  function showOffer() {
    if (!q) {
      const listed = byId([...offered, ...rated.values()]);
      wanted = Math.max(wanted, rated.size + 3);
      for (const entry of starters) if (listed.size < wanted) listed.set(entry.item, entry);
      offered = [...listed.values()];
    }
    more.hidden = Boolean(q) || starters.every((entry) => offered.some(({ item }) => item === entry.item));
    refill(offer, offered.map(row));
  }

  const more = h("button.small", "Show more to rate");
  more.onclick = () => {
    wanted += OFFERED;
    showOffer();
  };
  const found = region(async () => {
    const text = q;
    const { items } = text ? await get(["items"], { q: text, limit: OFFERED }) : { items: [] };
    if (text === q) {
      offered = items;
      showOffer();
    }
    return text && !items.length ? h("p.muted", { role: "status" }, `No item matches “${text}”.`) : offer;
  });
  const search = searchBox("Find something you know", "", (text) => {
    q = text.trim();
    found.reload();
  });

  function play(entries) {
    [rated, dismissed, wanted] = [byId(entries), new Map(), OFFERED];
    if (!q) offered = [];
    changed();
  }

  return view("Try it", `Rate a few that you know, as a new member would, and watch your ${site.show_levels ? "level and your " : ""}list change. Nothing is stored.`,
    !site.show_levels && noProgression("Your list will follow your ratings, but you get no level."),
    h(".columns.try",
      card("Your ratings", `From ${site.scale.low}, the worst, to ${site.scale.high}, the best.`,
        h(".actions",
          site.show_levels && [
            h("button", { onclick: () => play(props.beginner) }, "Rate like a beginner"),
            h("button", { onclick: () => play(props.expert) }, "Rate like an expert"),
          ],
          h("button", { onclick: () => play([]) }, "Start again"),
        ),
        search,
        found,
        h(".actions", more),
      ),
      h(".region", standing, card("Your list", "What you are likely to try and enjoy, with your predicted rating.", list)),
    ),
  );
}

function level(site, { level: reached, mean_level: guess, rated: { length: ratings } }) {
  if (!ratings) return [site.show_levels && stairs(site, 0), h("div", h("strong", "No ratings yet"), h("small", "Until there are, the list is what is popular."))];
  if (!site.show_levels) return h("div", h("strong", format.plural(ratings, "rating")), h("small", "The list now follows your taste."));
  const basis = `From ${format.plural(ratings, "rating")}.${guess ? ` At least that; the best guess is ${guess.toFixed(1)}.` : ""}`;
  return [stairs(site, reached), h("div", h("strong", `Level ${reached} of ${site.levels}`), h("small", basis))];
}
