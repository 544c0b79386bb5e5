"""Finding groups of students, and comparing the methods that find them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ackrec.classroom import validity
from ackrec.classroom.column_names import names_conduct
from ackrec.classroom.descriptions import LITTLE_WORK, NOTABLE, describe
from ackrec.classroom.gradebook import Gradebook, GradebookOptions
from ackrec.classroom.group_means import GroupMeans, group_means
from ackrec.classroom.groups import Groups, StudentGroup, as_list, membership_table
from ackrec.classroom.indicators import IndicatorData, MasteryModel, read_indicators
from ackrec.classroom.initialisation import GroupSettings
from ackrec.classroom.methods import DEFAULT_METHOD, METHODS
from ackrec.classroom.missing_work import Assessment, MissingWork, missing_work_notes
from ackrec.classroom.partition import Partition, partition
from ackrec.classroom.scaling import Indicator, fit_scaling, rescaled, scaled, unscaled
from ackrec.settings import GivenSettings, settings_for
from data_pipeline.base.memory import require_array
from data_pipeline.base.messages import InputError, counted, first_few, unknown, warn
from data_pipeline.base.parameters import parameter
from data_pipeline.tables.schema import DateOrder
from data_pipeline.tables.writing import made_from, sources_of

BETWEEN_RATIO = (
    0.8  # a student is between groups if the second membership is this share of the first
)


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The results of `cluster`: the first method's groups, and each method's validity indices."""

    groups: Groups
    memberships: pd.DataFrame  # user_id, cluster, cluster_1, cluster_2, …
    metrics: pd.DataFrame  # method, metric, value
    indicators: pd.DataFrame  # as read, indexed by user_id; NaN where empty
    candidates: pd.DataFrame  # clusters, fuzzifier, silhouette: the numbers of groups tried
    notes: list[str]
    settings: dict[str, GroupSettings]  # by method
    seed: int
    students: pd.DataFrame  # user_id, name, cluster, missing, excused, little_work
    profiles: GroupMeans
    points: np.ndarray  # (students, indicators that vary): filled and scaled
    method_notes: list[str]  # those of `notes` that are about the method, and not the data

    def __repr__(self) -> str:
        return f"Clustering of {counted(len(self.memberships), 'student')}:\n{self.centres}"

    @cached_property
    def centres(self) -> pd.DataFrame:
        """The means of each group's members, its size and description, and what is missing."""
        little = self.students.groupby("cluster")["little_work"].sum()
        table = self.groups.table(self.profiles.means)
        table["little_work"] = little.reindex(table["cluster"], fill_value=0).to_numpy()
        missing = self.profiles.missing.loc[:, self.profiles.missing.any()]
        shares = missing.add_suffix(" (share missing)").reset_index(drop=True)
        return pd.concat([table, shares], axis="columns")

    @cached_property
    def between(self) -> pd.DataFrame:
        """Students who belong to a second group almost as much as to their first, closest first."""
        shares = self.memberships.iloc[:, 2:].to_numpy()
        rows = np.flatnonzero(
            (shares >= BETWEEN_RATIO * shares.max(axis=1)[:, None]).sum(axis=1) > 1
        )
        pairs = np.argsort(-shares[rows], axis=1, kind="stable")[:, :2]
        first, second = shares[rows[:, None], pairs].T
        frame = pd.DataFrame(
            {
                "user_id": self.indicators.index[rows],
                "cluster": pairs[:, 0] + 1,
                "membership": first,
                "second_cluster": pairs[:, 1] + 1,
                "second_membership": second,
            }
        )
        ordered = frame.iloc[np.argsort(-second / first, kind="stable")].reset_index(drop=True)
        return made_from(ordered, *sources_of(self.memberships))

    def fingerprint(self) -> str:
        """A digest of the indicators, whatever the file's form and order of rows."""
        rows = np.sort(pd.util.hash_pandas_object(self.indicators, categorize=False).to_numpy())
        return hashlib.sha256(rows.tobytes()).hexdigest()[:16]


def cluster(
    source: IndicatorData,
    clusters: int | None = None,
    methods: str | Sequence[str] = DEFAULT_METHOD,
    *,
    tracer: MasteryModel | None = None,
    id_column: str | None = None,
    ignore: str | Sequence[str] = (),
    settings: GivenSettings = None,
    seed: int = 0,
    dates: DateOrder | None = None,
    encoding: str | None = None,
    keep: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    excused: str | Sequence[str] = (),
) -> Clustering:
    """Find fuzzy groups of students.

    Args:
        source: A table of indicators (a file or a DataFrame), or a data folder to derive them from.
        clusters: How many groups; by default, the number with the best silhouette.
        methods: The first gives the groups, and the others are compared with it. "all" names
            every method that is installed.
        tracer: A loaded `Tracer`, which adds the indicator `mastery`.
        id_column: The column of student ids; by default user_id, else the first.
        ignore: Columns to leave out.
        settings: A dict or a TOML file of settings, which may have a section per method.
        seed: The random seed.
        dates: How to read a date such as 01/02/2024.
        encoding: The encoding of text files that are not Unicode.
        keep: Columns, or labels of rows, to use though they do not look like marks or students.
        missing: Words that stand in the table for work that was not handed in.
        excused: Words that stand for work that is not owed.

    Returns:
        The groups, each student's memberships, and each method's validity indices.
    """
    notes: list[str] = []
    chosen = _settings_by_method(methods, settings, notes)
    if clusters is not None and clusters < 2:
        raise InputError(f"Cannot make {counted(clusters, 'cluster')}. Ask for 2 or more.")
    if seed < 0:
        raise InputError(f"The seed {seed} is negative. Give 0 or more.")
    options = GradebookOptions(id_column, *map(as_list, (ignore, keep, missing, excused)))
    book = read_indicators(source, notes, options, tracer, dates, encoding)
    sources = sources_of(book.values)
    method, shared = next(iter(chosen.items()))
    book, indicators = _with_scaling(book, shared.scaling or "standard", notes)
    rules = MissingWork.fit(book, [indicator.name for indicator in indicators if indicator.unit])
    assessment = rules.assess(book)
    notes += missing_work_notes(book, assessment)
    for note in notes:
        warn(note)

    found, little_work_cluster = _partition(assessment, indicators, clusters, chosen, seed)
    if found.selection.units is not None:
        indicators = rescaled(indicators, found.selection.units)
    groups = Groups(
        method=method,
        fuzzifier=shared.fuzzifier or found.selection.fuzzifier,
        id_column=id_column,
        indicators=indicators,
        groups=_undescribed_groups(found.centres, little_work_cluster, indicators, rules),
        missing_work=rules,
        little_work_cluster=little_work_cluster,
        missing_words=tuple(options.missing),
        excused_words=tuple(options.excused),
    )
    memberships = membership_table(book.values.index, groups.shares(assessment))
    students = _student_table(book, memberships, assessment)
    labels = students["cluster"].to_numpy()
    profiles = group_means(book.values, assessment.trusted, labels, len(groups.groups))
    method_notes = _method_notes(found, int((~assessment.did_little).sum()), clusters, shared)
    return Clustering(
        groups=_described(groups, profiles, students, book),
        memberships=made_from(memberships, *sources),
        metrics=found.metrics,
        indicators=made_from(book.values, *sources),
        candidates=found.selection.candidates,
        notes=notes + method_notes,
        settings=chosen,
        seed=seed,
        students=made_from(students, *sources),
        profiles=profiles,
        points=_points(assessment, indicators),
        method_notes=method_notes,
    )


def _settings_by_method(
    methods: str | Sequence[str], given: GivenSettings, notes: list[str]
) -> dict[str, GroupSettings]:
    asked = [methods] if isinstance(methods, str) else methods or [DEFAULT_METHOD]
    names = [name for each in asked for name in (METHODS if each == "all" else [each])]
    for name in set(names) - METHODS.keys():
        raise unknown("method", name, [*METHODS, "all"])
    chosen = settings_for(dict.fromkeys(names, GroupSettings), given, METHODS)
    for name in list(chosen):
        try:
            METHODS[name].check_installed()
        except InputError as error:
            if name in asked:
                raise
            notes.append(f"Left out {name}. {error}")
            del chosen[name]
    if len({method_settings.scaling for method_settings in chosen.values()}) > 1:
        raise InputError("Methods are compared on one scaling. Set it for all of them at once.")
    return chosen


def _with_scaling(
    book: Gradebook, scaling: str, notes: list[str]
) -> tuple[Gradebook, list[Indicator]]:
    table = book.values
    if empty := list(table.columns[table.isna().all()]):
        notes.append(f"Left out {first_few(empty)}, which is known for no student.")
        table = table.drop(columns=empty)
    indicators = fit_scaling(table, scaling)
    constant = [indicator.name for indicator in indicators if not indicator.unit]
    if len(constant) == len(indicators):
        raise InputError(
            f"No indicator varies among the {counted(len(table), 'student')}, so there are no "
            "groups to find. Give at least two students who differ."
        )
    if constant:
        notes.append(f"The same for every student, and so without effect: {first_few(constant)}.")
    return replace(book, values=table, excused=book.excused[table.columns]), indicators


def _points(assessment: Assessment, indicators: list[Indicator]) -> np.ndarray:
    return scaled(assessment.filled, [indicator for indicator in indicators if indicator.unit])


def _partition(
    assessment: Assessment,
    indicators: list[Indicator],
    clusters: int | None,
    methods: dict[str, GroupSettings],
    seed: int,
) -> tuple[Partition, int]:
    """Group the students who have marks, and number the cluster that takes the others.

    The others get a cluster of their own, after the rest. Where the number of clusters is given,
    a few of them do not use one up if there is a weak group to join.
    """
    little = assessment.did_little
    if little.all():
        raise InputError("No student has enough marks to be grouped by. Give more of their work.")
    # Fitted in the order of the ids, so that the order of the rows changes nothing.
    order = assessment.trusted.index.argsort()
    points = _points(assessment, indicators)[order[~little[order]]]
    distinct = pd.util.hash_pandas_object(pd.DataFrame(points + 0.0), index=False).nunique()
    counts = _cluster_counts(points, distinct, bool(little.any()), clusters, methods)
    if clusters is None or not little.any():
        found = partition(points, counts, methods, seed)
        weakest, _ = _weakest(found, points, indicators)
        return found, len(found.centres) + 1 if little.any() else weakest
    if little.mean() < 0.5 / clusters and clusters <= distinct:
        found = partition(points, counts, methods, seed)
        weakest, level = _weakest(found, points, indicators)
        if level <= -NOTABLE:
            return found, weakest
    return partition(points, range(clusters - 1, clusters), methods, seed), clusters


def _weakest(
    found: Partition, points: np.ndarray, indicators: list[Indicator]
) -> tuple[int, float]:
    """The cluster with the lowest marks, and their mean in standard deviations from everyone's."""
    centres = found.centres * (1 if found.selection.units is None else found.selection.units)
    z_scores = (centres - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-9)
    is_mark = np.array([not names_conduct(i.name) for i in indicators if i.unit])
    levels = z_scores[:, is_mark if is_mark.any() else ~is_mark].mean(axis=1)
    return int(levels.argmin()) + 1, float(levels.min())


def _cluster_counts(
    points: np.ndarray,
    distinct: int,
    has_others: bool,
    clusters: int | None,
    methods: dict[str, GroupSettings],
) -> range:
    """Return the numbers of groups to try. `has_others` says that some students are set apart."""
    possible = distinct + int(has_others)
    if (clusters or 2) > possible:
        raise InputError(
            f"Cannot make {clusters or 2:,} clusters of {counted(possible, 'distinct student')}. "
            f"Ask for {possible:,} or fewer."
        )
    allowed = next(iter(methods.values())).max_clusters
    most = clusters or min(distinct, max(2, min(allowed, len(points) // 3)))
    job = f"Putting {counted(len(points), 'student')} in {most:,} clusters"
    require_array(
        (len(points), most + points.shape[1]),
        job,
        f"Lower {parameter('clusters')}." if clusters else "Lower the setting max_clusters.",
    )
    return range(clusters or min(2, most), most + 1)


def _undescribed_groups(
    centres: np.ndarray, little_work_cluster: int, indicators: list[Indicator], rules: MissingWork
) -> list[StudentGroup]:
    groups = [
        StudentGroup(description="", students=0, centre=unscaled(centre, indicators))
        for centre in centres
    ]
    if little_work_cluster > len(centres):
        floors = [rules.columns[i.name].floor if i.unit else i.offset for i in indicators]
        groups.append(StudentGroup(description="", students=0, centre=floors, is_set_apart=True))
    return groups


def _student_table(
    book: Gradebook, memberships: pd.DataFrame, assessment: Assessment
) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "user_id": memberships["user_id"],
            "name": book.names.array,
            "cluster": memberships["cluster"],
            "missing": (book.values.isna() & ~book.excused).sum(axis=1).to_numpy(),
            "excused": book.excused.sum(axis=1).to_numpy(),
            "little_work": assessment.did_little,
        }
    )


def _described(
    groups: Groups, profiles: GroupMeans, students: pd.DataFrame, book: Gradebook
) -> Groups:
    """The groups with their sizes, and in words."""
    by_marks = [not group.is_set_apart for group in groups.groups]
    z_scores = profiles.z_scores[by_marks]
    missing = profiles.missing.loc[by_marks, z_scores.columns]
    # Not where nearly everyone lacks it, as with an optional exam.
    lacking = (missing > 0.5) & (missing > book.values[z_scores.columns].isna().mean() + 0.2)
    phrases = [*describe(z_scores.to_numpy(), list(z_scores), lacking.to_numpy()), LITTLE_WORK]
    described = []
    for at, group in enumerate(groups.groups):
        did_little = students.loc[students["cluster"] == at + 1, "little_work"]
        phrase = phrases[at]
        if did_little.any() and not group.is_set_apart:
            phrase += f"; {did_little.sum():,} {LITTLE_WORK}"
        described.append(
            group.model_copy(update={"description": phrase, "students": len(did_little)})
        )
    return groups.model_copy(update={"groups": described})


def _method_notes(
    found: Partition, students: int, clusters: int | None, settings: GroupSettings
) -> list[str]:
    """Say what the method chose, and warn of what calls for another run."""
    warnings = list(found.warnings)
    if clusters is None and len(found.centres) == settings.max_clusters:
        warnings.append(
            f"{len(found.centres)} groups fit best, and no more were tried. Raise the setting "
            "max_clusters to look further."
        )
    for warning in warnings:
        warn(warning)
    notes = found.selection.notes + warnings
    if students > validity.MOST_PAIRWISE_STUDENTS:
        notes.append(
            f"Dunn and silhouette come from a seeded sample of "
            f"{validity.MOST_PAIRWISE_STUDENTS:,} of the {students:,} students."
        )
    return notes
