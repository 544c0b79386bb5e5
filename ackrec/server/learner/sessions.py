"""What the learner's browser carries: a session in forms, and a narrow token in each link."""

from ackrec.live.records import ListItem
from ackrec.server.sealing import Sealed

SESSION_SECONDS = 4 * 3_600
LINK_SECONDS = 300
CLICK_SECONDS = 86_400
# Not TeachingAssistant, which Open edX also gives to learners who moderate a forum.
_TEACHING_ROLES = {
    "http://purl.imsglobal.org/vocab/lis/v2/membership#Instructor",
    "http://purl.imsglobal.org/vocab/lis/v2/membership#Administrator",
    "Instructor",  # LTI still allows a context role, and no other, to go by its short name
}


class LearnerSession(Sealed):
    """Opens one learner's page. It travels only in the body of a POST, so no log holds it."""

    user_id: str
    course_id: str | None = None
    course_title: str | None = None
    roles: tuple[str, ...] = ()
    language: str | None = None
    frame_origin: str | None = None  # a site that may frame the page, besides the platforms

    @property
    def is_instructor(self) -> bool:
        """Whether the LMS says that they teach `course_id`."""
        return not _TEACHING_ROLES.isdisjoint(self.roles)


class PageLink(Sealed):
    """Starts a session, for a platform's own front end."""

    session: LearnerSession


class ResourceLink(Sealed):
    """Leads to a resource, and counts the click until it expires. It opens no page."""

    item: ListItem
    language: str | None = None
    user_id: str | None = None  # None if the click is not to be recorded
    held_out: bool | None = None
