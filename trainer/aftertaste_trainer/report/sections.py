"""Turn a study into the sections of the page."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aftertaste.charts import people, tastes
from aftertaste.charts.community import Columns, finding_figures
from aftertaste.charts.page import Section, Table, Verdict
from aftertaste.charts.style import SERIES, Column, Figure, dates
from aftertaste.model.outlook.fitting import FEWEST_PEOPLE
from aftertaste.model.served.model import BayesianModel
from aftertaste.values import DAY
from aftertaste_trainer.analyses.estimates import Z95
from aftertaste_trainer.analyses.findings import Finding, Levelled
from aftertaste_trainer.analyses.language import MEASURES
from aftertaste_trainer.analyses.progression import people_per_level
from aftertaste_trainer.analyses.verdicts import FAILS, HOLDS, UNDECIDABLE
from aftertaste_trainer.report.study import Study

IN_THE_PAPER = {
    "errors": "Table 4",
    "progression": "Figure 4",
    "agreement": "Figure 5",
    "retention": "Figure 6",
    "items": "Figures 1 and 7",
    "categories": "Table 5",
}
TIMELINES = 40
ENDS = 10  # categories or items shown from each end of a ranking


def sections(
    study: Study, item_ids: Sequence[str], item_names: Sequence[str], min_ratings: int | None
) -> list[Section]:
    """The ids and names are by item number. `min_ratings` makes a history long: the paper's 50, if enough have that."""
    counts = study.community.timelines.counts
    least = min_ratings or next((least for least in (50, 20) if (counts >= least).sum() >= TIMELINES), 5)
    body = [
        _data(study, least),
        _timelines(study.community, least),
        _errors(study),
        _curves(study, "progression", {}),
        _curves(study, "agreement", {"variance": ["experience"]}),
        _curves(study, "retention", {"level": ["first", "group", "rating"]}),
        _items(study, item_ids, item_names),
        _categories(study),
        _section(study, "generosity", shown=2),
        _reviews(study),
        _outlook(study),
    ]
    return [_summary(study), *body]


def _summary(study: Study) -> Section:
    verdicts = study.all_verdicts()
    tally = Counter(verdict.outcome for verdict in verdicts)
    sentences = [
        f"Of the {len(verdicts)} claims that the paper makes or asks about, these ratings support {tally[HOLDS]}, "
        f"contradict {tally[FAILS]} and leave {tally[UNDECIDABLE]} undecidable. Each section gives its evidence. "
        "Whether levels also lower the error is measured by the evaluate command.",
        "Levels fitted to the same ratings can produce such patterns from noise. So the model was also fitted to "
        f"{len(study.controls)} copies of the data in which each person's ratings were shuffled in time, and a pattern "
        "counts only where it is clearly stronger than in those.",
    ]
    if not study.model.progression:
        sentences.append(
            "The shifts did not come true of members who were held out, so there is no sign that tastes here change "
            "with experience. Levels say only how much, and what, people have rated."
        )
    columns = {name: [getattr(verdict, name) for verdict in verdicts] for name in ("claim", "outcome", "evidence")}
    brief = [Verdict(verdict.claim, verdict.outcome, "") for verdict in verdicts]
    return Section("Verdicts", sentences, [], [Table("Verdicts", columns, 0)], brief)


def _section(
    study: Study, name: str, figures: Sequence[Figure] = (), *more: Table, table: Columns | None = None, shown: int = 0
) -> Section:
    """`table` replaces the finding's own as its download, and `shown` of its rows are on the page too."""
    finding = study.findings[name]
    tables = [Table(finding.title, table or finding.table, shown), *more] if finding.table else []
    title = f"{finding.title} ({IN_THE_PAPER[name]})" if name in IN_THE_PAPER else finding.title
    return Section(title, [finding.sentence], figures, tables, study.verdicts(name))


def _data(study: Study, least: int) -> Section:
    timelines, now = study.community.timelines, people_per_level(study.community)
    counts = timelines.counts[study.community.members]
    first, last = (date[:10] for date in dates([timelines.time.min(), timelines.time.max()]))
    totals = {
        "people": len(counts),
        "items": int(np.count_nonzero(np.bincount(timelines.item))),
        "ratings": len(timelines),
    }
    totals[f"people with {least} ratings"] = int((counts >= least).sum())
    sentence = (
        f"{totals['people']:,} people gave {len(timelines):,} ratings to {totals['items']:,} items between {first} and "
        f"{last}, on a scale of {study.model.scale.low:g} to {study.model.scale.high:g}. The median person gave "
        f"{np.median(counts):,.0f}. Only a person's latest rating of an item counts."
    )
    assert now.table
    tables = [Table("The data", {name: [total] for name, total in totals.items()}), Table(now.title, now.table, 0)]
    figures = [people.people_per_level(now.table["people"])]
    return Section("The data (Table 1)", [sentence, now.sentence], figures, tables)


def _timelines(community: Levelled, least: int) -> Section:
    title, timelines, spells = "People's timelines (Figure 2)", community.timelines, community.spells
    eligible = np.flatnonzero(timelines.counts >= least)
    if not len(eligible):
        return Section(title, [f"Too little data: nobody has {least} ratings."])
    chosen = np.random.default_rng(0).permutation(eligible)[:TIMELINES]
    chosen = chosen[np.argsort(timelines.time[timelines.starts[chosen]], kind="stable")]
    row_of = np.zeros(timelines.users, np.int64)
    row_of[chosen] = 1 + np.arange(len(chosen))
    user, level, start, stop = (column[row_of[spells.user] > 0] for column in spells)
    first, after = timelines.starts[user], timelines.starts[user + 1]
    began, ended = timelines.time[start], timelines.time[np.minimum(stop, after - 1)]
    share = (start - first) / (after - first), (stop - first) / (after - first)

    rose = community.level[timelines.starts[eligible + 1] - 1] > community.level[timelines.starts[eligible]]
    days = (timelines.time[timelines.starts[eligible + 1] - 1] - timelines.time[timelines.starts[eligible]]) / DAY
    sentence = (
        f"Of the {len(eligible):,} people with at least {least} ratings, {rose.mean():.0%} rose by a level or more, "
        f"and the median one was active for {np.median(days):,.0f} days. Here are {len(chosen)} of them, picked at "
        "random and in order of arrival: by date, and with each history stretched to the same length."
    )
    figures = [
        people.timelines(row_of[user], level, began, ended, community.levels),
        people.timelines(row_of[user], level, *share, community.levels, by_date=False),
    ]
    table = {"person": row_of[user], "level": level, "from": dates(began), "to": dates(ended), "ratings": stop - start}
    return Section(title, [sentence], figures, [Table("Timelines", table, 0)])


def _errors(study: Study) -> Section:
    table = study.findings["errors"].table
    figures = [_level_bars(table, "MSE", "standard error", "Held-out MSE")] if table else []
    return _section(study, "errors", figures, shown=study.community.levels)


def _level_bars(table: Columns, values: str, errors: str, title: str) -> Figure:
    return people.by_level(table[values], title, Z95 * np.asarray(table[errors]))


def _curves(study: Study, name: str, controlled: Mapping[str, Sequence[str]]) -> Section:
    """`controlled` maps a column that is drawn beside its control to the columns that identify its rows."""
    table = study.findings[name].table
    if not table:
        return _section(study, name)
    controls = [findings[name] for findings in study.controls]
    shuffled = {f"shuffled_{c}": _control_mean(table, controls, c, keys) for c, keys in controlled.items()}
    table = {**table, **shuffled}
    return _section(study, name, finding_figures(name, {"table": table}), table=table)


def _control_mean(table: Columns, controls: Sequence[Finding], column: str, keys: Sequence[str]) -> Column:
    def rows(of: Columns) -> list[tuple[Any, ...]]:
        return list(zip(*(of[key] for key in keys), strict=True))

    found = [dict(zip(rows(c.table), c.table[column], strict=True)) for c in controls if c.table]
    values = np.ma.masked_invalid([[each.get(row, np.nan) for each in found] or [np.nan] for row in rows(table)])
    return np.asarray(values.mean(axis=1).filled(np.nan))


def _items(study: Study, ids: Sequence[str], names: Sequence[str]) -> Section:
    finding = study.findings["items"]
    if not (table := finding.table):
        return _section(study, "items")
    items, shift = np.asarray(table["item"]), np.asarray(table["shift"])
    coloured = _telling_categories(study.model, items)
    labels = _category_labels(study.model, items, coloured)
    named = [names[item] for item in items]
    figure = tastes.taste_map(table["mean"], shift, table["ratings"], named, labels, coloured=coloured)
    columns = {"name": named, "category": labels, **table, "item": [ids[item] for item in items]}
    order, verdicts = np.argsort(-shift, kind="stable"), study.model.shifts.verdict
    assert verdicts is not None
    verdict = verdicts[items][order]
    ends = [
        Table(title, {c: [v[r] for r in rows] for c, v in columns.items() if c != "item"}, ENDS)
        for title, rows in (("Acquired", order[verdict > 0][:ENDS]), ("Outgrown", order[verdict < 0][::-1][:ENDS]))
        if len(rows)
    ]
    return _section(study, "items", [figure], *ends, table=columns)


def _telling_categories(model: BayesianModel, items: Column) -> list[str]:
    """As in Figure 1, colours go to the categories at either end, from among those with the most items on the map."""
    categories = model.categories
    sizes = np.bincount(categories.nums[np.isin(categories.owners, items)], minlength=len(categories.names))
    large = np.argsort(-sizes, kind="stable")[: min(2 * len(SERIES), np.count_nonzero(sizes))]
    ranked = large[np.argsort(-model.category_shifts.shift[large], kind="stable")].tolist()
    ends = [number for pair in zip(ranked, reversed(ranked), strict=True) for number in pair]
    return [categories.names[number] for number in dict.fromkeys(ends)][: len(SERIES) - 1]


def _category_labels(model: BayesianModel, items: Column, coloured: Sequence[str]) -> list[str]:
    """One category for each item: a coloured one if it has any."""
    categories, labels = model.categories, []
    for item in items:
        own = [categories.names[num] for num in categories.nums[categories.starts[item] : categories.starts[item + 1]]]
        labels.append(next((name for name in coloured if name in own), own[0] if own else ""))
    return labels


def _categories(study: Study) -> Section:
    if not (table := study.findings["categories"].table):
        return _section(study, "categories")
    count = len(table["shift"])
    rows = [row for row in range(count) if row < ENDS or row >= count - ENDS]
    ends = {name: [column[row] for row in rows] for name, column in table.items()}
    figure = tastes.shift_intervals(ends["category"], ends["shift"], ends["low"], ends["high"])
    return _section(study, "categories", [figure], Table("The categories at either end", ends))


def _reviews(study: Study) -> Section:
    table = study.findings["reviews"].table or {}
    figures = [_level_bars(table, name, f"{name}: standard error", name) for name in MEASURES if name in table]
    words = [Table("Distinctive words, and the reviews that use them", study.words)] if study.words else []
    return _section(study, "reviews", figures, *words)


def _outlook(study: Study) -> Section:
    outlook, rows = study.outlook, []
    sentences = [
        "Forecasts from a person's history up to a moment, beside a baseline that knows only how much and how recently "
        "they rated. An AUC of 0.5 is chance, and 1 is perfect. The back test fits everything again on earlier "
        f"ratings alone, and forecasts the last {outlook.horizon_days} days."
    ]
    for name, forecast, tested in zip(
        (f"Reaching the top level within {outlook.horizon_days} days", "Leaving within six months"),
        (outlook.reach_top, outlook.leaving),
        study.backtests,
        strict=True,
    ):
        scores = {"Held-out people": forecast, "Back test": tested}
        rows += [(name, how, s.cases, s.auc, s.activity_auc) for how, s in scores.items() if s]
        if best := tested or forecast:
            sentences.append(
                f"{name}: an AUC of {best.auc:.3f}, against {best.activity_auc:.3f} from activity alone, "
                f"{'in the back test' if tested else 'on held-out people (there is too little data for a back test)'}."
            )
        elif forecast is outlook.reach_top and not study.model.progression:
            sentences.append(f"{name}: not forecast, since the model finds no progression.")
        else:
            sentences.append(f"{name}: too little data, as this needs {FEWEST_PEOPLE} people with each outcome.")
    headings = ("forecast", "tested on", "cases", "AUC", "AUC of activity alone")
    tables = [Table("Forecasts", dict(zip(headings, zip(*rows, strict=True), strict=True)))] if rows else []
    return Section("Who will reach the top, and who will leave", sentences, [], tables)
