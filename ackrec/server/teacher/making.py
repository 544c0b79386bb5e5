"""Making one course's page from what the server has."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ackrec.classroom.class_data import ClassData
from ackrec.classroom.class_report import report_on
from ackrec.live.class_rows import combined, with_stored_events
from ackrec.live.store import Store
from ackrec.queries import platform_positions
from ackrec.reports.class_page import course_page
from ackrec.reports.class_tables import by_course
from ackrec.server.notes import request_notes
from ackrec.server.service import Service
from data_pipeline.base.messages import InputError, log
from data_pipeline.tables.dataset import Dataset, load
from data_pipeline.tables.schema import DateOrder

_ACTIVITY = ("views", "clicks", "answers", "enrollments")


@dataclass(frozen=True)
class DataFolder:
    path: Path
    dates: DateOrder | None
    encoding: str | None


def make_page(
    course_id: str, service: Service, store: Store, folder: DataFolder | None
) -> str | None:
    """The course's page as of now, or None if no learner is known to be in that very course."""
    with request_notes():  # warnings may name learners, so they are not logged
        dataset, gaps = _known_data(service, store, folder)
        [found] = platform_positions(
            dataset.ids["course"], pd.Index([course_id], dtype="str"), "course"
        )
        # Data with no courses is everyone's, so no course's teacher may see it.
        if found < 0 or not any(map(dataset.has, _ACTIVITY)):
            return None
        course_id, data = dataset.ids["course"][found], ClassData.at(dataset)
        del dataset
        course = data.courses.get(course_id)
        if course is None or not len(course.enrolled):
            return None
        [tables] = by_course(report_on(data, [course], service.tracer))
        return course_page(tables, gaps).html()


def _known_data(
    service: Service, store: Store, folder: DataFolder | None
) -> tuple[Dataset, list[str]]:
    """The data, and a note for the teacher on each source that could not be read."""
    models = [service.recommender, *filter(None, [service.tracer])]
    datasets, gaps = [model.dataset for model in models], []
    if folder is not None:
        try:
            options = {"transcripts": False, "class_tables": True}
            datasets.insert(0, load(folder.path, folder.dates, folder.encoding, **options))
        except (InputError, OSError):
            # The cause may quote a learner's row.
            log.error(f"A class report cannot read {folder.path}. `ackrec inspect` will say why.")
            gaps.append("The site’s data could not be read, so names and marks may be missing.")
    return with_stored_events(combined(datasets), store), gaps
