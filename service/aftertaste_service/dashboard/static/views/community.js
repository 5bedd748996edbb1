import { get } from "../parts/api.js";
import { noProgression } from "../parts/caveats.js";
import { chart } from "../parts/chart.js";
import { h } from "../parts/dom.js";
import { card, columns, view, withCode } from "../parts/layout.js";
import { empty, notice } from "../parts/states.js";

export async function community({ site }) {
  const { findings } = await get(["dashboard", "community"]);
  const caveats = new Set(findings.map(({ caveat }) => caveat).filter(Boolean));
  const all = findings.length ? findings.map(finding) : empty(h("strong", "This model has no findings"), h("p", "The next run will store some."));
  return view("Community", "How people here progress, whether experts agree, and who stays, beside what McAuley and Leskovec found on other sites.",
    site.show_levels
      ? [[...caveats].map((caveat) => notice(withCode(caveat))), all]
      : [noProgression("These findings rest on levels, so take any pattern in them as noise."), onRequest(all)],
  );
}

function onRequest(content) {
  const details = h("details", h("summary", "Show them anyway"));
  details.addEventListener("toggle", () => details.append(h(".region", content)), { once: true });
  return details;
}

const finding = ({ title, sentence, claim, figures }) =>
  card(title, claim && `The paper found: ${claim}`,
    h("p.finding", h("strong", "Here: "), sentence),
    figures.length > 0 && columns(figures.map((figure) => chart(figure))),
  );
