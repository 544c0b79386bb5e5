"""The report on a holdout."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from ackrec.live.impact import FEWEST_PER_GROUP, Impact
from ackrec.live.trial_outcomes import MAIN_OUTCOME, OUTCOMES
from ackrec.reports import figures
from ackrec.reports.page import Page
from ackrec.reports.tables import interval
from data_pipeline.base.messages import counted
from data_pipeline.base.output import whole_folder

_GROUP_NAMES = {"shown": "Shown the lists", "held_out": "Held out"}


def write_impact(impact: Impact, folder: str | os.PathLike[str]) -> None:
    """Write the report and the metrics, as `ackrec impact` does.

    Args:
        impact: The result of `impact`.
        folder: A new or empty folder, or one that an earlier call wrote.
    """
    with whole_folder(Path(folder), "impact", impact.input_files) as staged:
        _page(impact).write(staged, metrics=impact.metrics)


def finding(impact: Impact) -> str:
    """State the verdict in a sentence or two."""
    main, smaller = impact.metrics.iloc[0], int(impact.groups["learners"].min())
    figure = (
        f"Learners who were shown the lists studied {main['shown']:.1f} resources and questions "
        f"each, against {main['held_out']:.1f} with the plain syllabus. The true difference is "
        f"likely from {main['low']:+.1f} to {main['high']:+.1f}."
    )
    return {
        "better": f"The lists raised activity. {figure}",
        "worse": f"The lists lowered activity. {figure}",
        "no clear difference": f"There is no clear difference in activity. {figure}",
        "too few": f"It is too early for a verdict, which needs {FEWEST_PER_GROUP} learners in "
        f"each group under one holdout share. The smaller group has {smaller:,}.",
        "no activity": "There is no verdict yet, since no activity is recorded in either group.",
        "groups unsound": "There is no verdict, since the groups' sizes do not fit the holdout's "
        "share. Learners of one group may have gone unrecorded, or been erased.",
    }[impact.verdict]


def _page(impact: Impact) -> Page:
    first, last = (f"{time:%Y-%m-%d}" for time in impact.period)
    learners = counted(int(impact.groups["learners"].sum()), "learner")
    page = Page("Did the lists help?", finding(impact), f"{learners}, {first} to {last}")
    for note in impact.notes:
        page.note(note)
    _outcomes(page, impact.metrics)
    _groups(page, impact)
    _needed(page, impact)
    _clicks(page, impact.sections)
    return page


def _outcomes(page: Page, metrics: pd.DataFrame) -> None:
    page.section(
        "Outcomes",
        "Activity is the main outcome. It is fixed beforehand, and the verdict rests on it alone. "
        "The others are for context: among several, one will often differ by chance.",
        "Each learner counts in the group that they were assigned to, from their first list on, "
        "even if they did nothing afterwards. A difference of shares is in percentage points.",
    )
    rows = []
    for row in metrics.itertuples():
        meaning, is_share = OUTCOMES[row.outcome]
        spec = ".1%" if is_share else ".2f"
        means = (interval(mean, np.nan, np.nan, spec) for mean in (row.shown, row.held_out))
        difference = interval(row.difference, row.low, row.high, f"+{spec}")
        rows.append((meaning + " (main)" * (row.outcome == MAIN_OUTCOME), difference, *means))
    columns = ["Outcome", "Difference", *_GROUP_NAMES.values()]
    page.table(pd.DataFrame(rows, columns=columns), "Means per learner, with 95% intervals")
    if "quiz_score" in set(metrics["outcome"]):
        page.text("The mean mark can mislead if the lists changed who answers, or what.")
    plotted = metrics[(metrics["held_out"] > 0) & metrics["low"].notna()]
    if len(plotted):
        change = 100 * plotted[["difference", "low", "high"]].div(plotted["held_out"], axis=0)
        names = plotted["outcome"].str.replace("_", " ").str.capitalize()
        with page.figure("Change against the held-out group", 1 + 0.28 * len(names)) as axes:
            figures.bars(axes, list(names), *change.to_numpy().T)
            axes.axvline(0, color=figures.GREY, linewidth=1)
            axes.set(xlabel="Per cent, with its 95% interval")


def _groups(page: Page, impact: Impact) -> None:
    fit = "do not fit" if impact.verdict == "groups unsound" else "fit"
    page.section(
        "The groups",
        "A learner is assigned at random when they first ask for a list, and stays in that group. "
        f"The groups' sizes {fit} the holdout's share (p = {impact.group_size_p:.2g}).",
    )
    table = impact.groups[["group", "learners", "expected"]].replace({"group": _GROUP_NAMES})
    page.table(table.rename(columns=str.capitalize), "Learners by group", {"Expected": ",.0f"})


def _needed(page: Page, impact: Impact) -> None:
    page.section("How many learners a verdict needs")
    if impact.needed.empty:
        page.text("That can be said once both groups have learners whose activity differs.")
        return
    learners, held_out = impact.groups["learners"].sum(), impact.groups["expected"].iloc[1]
    advice = (
        " A holdout nearer to half needs fewer." if abs(held_out / learners - 0.5) > 0.1 else ""
    )
    page.text(
        "With this many learners in all, a true change in activity of the given size is found four "
        f"times in five. There are {learners:,} now.{advice}",
        "Choose the day of the verdict beforehand, such as the end of the term. If you look every "
        "week and stop at the first difference, you will often find one that is not there.",
    )
    table = impact.needed.set_axis(["Change in activity", "Learners needed"], axis="columns")
    page.table(table, "Learners needed", {"Change in activity": ".0%"})


def _clicks(page: Page, sections: pd.DataFrame) -> None:
    if not sections["clicks"].any():
        return
    page.section("What was clicked", "Only links on the learner's page are counted.")
    table = {
        "Group": sections["held_out"].map({False: "shown", True: "held_out"}).map(_GROUP_NAMES),
        "Section": sections["section"].str.capitalize(),
        "Items shown": sections["items"],
        "Clicks": sections["clicks"],
        "Clicks per item": sections["clicks"] / sections["items"].where(sections["items"] > 0),
    }
    page.table(pd.DataFrame(table), "Clicks by section", {"Clicks per item": ".1%"})
