"""Which of a course's resources are not teaching material: surveys, forms, notices and the like."""

import re

MOODLE_TYPES = frozenset(
    {
        *("survey", "surveypro", "questionnaire", "feedback", "choice", "choicegroup"),
        *("attendance", "scheduler", "booking", "reservation", "facetoface", "groupselect"),
        *("certificate", "customcert", "simplecertificate", "coursecertificate"),
    }
)
SURVEY_SERVICE = re.compile(
    r"//[\w.-]*\b(surveymonkey|qualtrics|limesurvey|alchemer|surveygizmo)\.", re.IGNORECASE
)
# Kinds of resource whose title is likely its subject, even if that is "Surveys".
_LESSONS = ("video", "quiz", "lesson", "book", "scorm", "h5pactivity", "hvp")
_PAPERWORK = {
    *("survey", "questionnaire", "attendance", "announcement", "announcements"),
    *("encuesta", "umfrage", "问卷", "调查问卷", "问卷调查", "课程问卷", "知情同意书"),
}
# These are also subjects that are taught, so they count only beside one of _OCCASIONS.
_ALSO_SUBJECTS = {"declaration", "consent", "feedback", "evaluation", "certificate", "surveys"}
_OCCASIONS = {
    *("course", "precourse", "postcourse", "module", "semester", "midterm", "exit", "entrance"),
    *("welcome", "satisfaction", "student", "students", "learner", "participant", "form"),
    *("academic", "integrity", "honesty", "plagiarism", "originality", "authorship", "completion"),
}
_FILLERS = {
    *("pre", "post", "mid", "end", "start", "of", "the", "and", "your", "s", "term", "week"),
    *("final", "please", "take", "complete", "reminder", "optional", "informed", "research"),
    *("register", "sheet", "spring", "summer", "autumn", "fall", "winter", "pdf", "doc", "docx"),
}
_PLEDGES = re.compile(r"(academic )?(honou?r (code|pledge)|(integrity|honesty) (pledge|statement))")


def is_paperwork(title: str, kind: str) -> bool:
    """Whether a title names a survey, a form or a notice, and nothing else.

    "End of course survey" does. "Survey sampling" and "Variable declaration" have other words.
    """
    in_order = re.findall(r"[^\W\d_]+", title.casefold())
    if _PLEDGES.fullmatch(" ".join(in_order)):
        return True
    words = set(in_order)
    named = words & (_PAPERWORK | _ALSO_SUBJECTS)
    if not named or words - named - _OCCASIONS - _FILLERS:
        return False
    return bool(words & _OCCASIONS) or (kind not in _LESSONS and bool(named & _PAPERWORK))
