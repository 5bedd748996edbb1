"""From the database to the page."""

from collections.abc import Callable

from aftertaste.charts.page import Verdict, render_page
from aftertaste.model.settings import Settings
from aftertaste.store.bulk import read_community, read_reviews
from aftertaste.store.database import Database
from aftertaste.store.items import changed_items
from aftertaste_trainer.analyses.language import Reviews
from aftertaste_trainer.report.sections import sections
from aftertaste_trainer.report.study import run_study

TITLE = "How tastes grow in this community"


def build_report(
    database: Database,
    settings: Settings,
    shuffles: int,
    min_ratings: int | None,
    progress: Callable[[str, float], None],
) -> tuple[str, list[Verdict]]:
    """The page's HTML, which names items but no person, and its verdicts."""
    community = read_community(database)
    reviews = Reviews.of(read_reviews(database), community.timelines)
    catalogue = changed_items(database)
    ids, names = [""] * catalogue.size, [""] * catalogue.size
    for item in catalogue.items:
        ids[item.num], names[item.num] = item.id, item.name or item.id

    study = run_study(community, reviews, settings, shuffles, progress)
    intro = (
        "The tables and figures of McAuley and Leskovec's “From Amateurs to Connoisseurs”, on these ratings. "
        f"Each rating has a level of experience: beginners are at level 1, and experts at level {settings.levels}."
    )
    return render_page(TITLE, intro, sections(study, ids, names, min_ratings)), study.all_verdicts()
