"""What an xAPI statement means: a view, an answer, a change of enrolment, or a reason to skip it.

A statement with a verb of no use gives a row with only `other_verb`, so that it can be counted.
"""

import json

from data_pipeline.importers import event_tables, xapi_ids
from data_pipeline.importers.json_logs import TEXT, RecordFormat

_VIEWED = "http://id.tincanapi.com/verb/viewed"
_COMPLETED = "http://adlnet.gov/expapi/verbs/completed"
EVALUATED = "https://w3id.org/xapi/acrossx/verbs/evaluated"
_LEFT = "http://activitystrea.ms/leave"
VERBS = {
    "https://w3id.org/xapi/video/verbs/played": "view",
    "https://w3id.org/xapi/acrossx/verbs/watched": "view",
    "http://activitystrea.ms/play": "view",
    "http://activitystrea.ms/watch": "view",
    "http://activitystrea.ms/schema/1.0/play": "view",
    "http://activitystrea.ms/schema/1.0/watch": "view",
    _VIEWED: "view",
    _COMPLETED: "view",
    "http://adlnet.gov/expapi/verbs/answered": "answer",
    EVALUATED: "answer",
    "http://adlnet.gov/expapi/verbs/registered": "enrolment",
    "https://xapi.edlm/profiles/edlm-lms/concepts/verbs/enrolled": "enrolment",
    "http://www.tincanapi.co.uk/verbs/enrolled_onto_learning_plan": "enrolment",
    "http://id.tincanapi.com/verb/unregistered": "unenrolment",
    _LEFT: "unenrolment",
    "http://adlnet.gov/expapi/verbs/passed": "pass",
    "http://adlnet.gov/expapi/verbs/failed": "fail",
    "http://adlnet.gov/expapi/verbs/voided": "void",
}
_UNUSED_TIME = "2000-01-01T00:00:00Z"  # for rows that must not be dropped for lack of a time
_VIDEO = "https://w3id.org/xapi/video/activity-type/video"
# The last word of the activity types that are places to pass through, and nothing to study.
_NOT_CONTENT = (
    "[/#-](course|lms|site|section|category|group|profile|report|dashboard|attempt|submission"
    "|review|discussion|reply|comment|message|badge|certificate)$"
)
_MOODLE_PAGE = (
    r"/(mod|course|user|report|grade|my|admin|badges|blog|calendar|group|message|notes)"
    r"/[\w/]*\.php"
)
QUESTION = 1  # the `sequence` of an answer that is to one question of a problem

_FIELDS = {
    **dict.fromkeys(("id", "timestamp", "stored"), TEXT),
    "actor": {
        **dict.fromkeys(("objectType", "mbox", "mbox_sha1sum", "openid"), TEXT),
        "account": {"homePage": TEXT, "name": TEXT},
    },
    "verb": {"id": TEXT},
    "object": {
        "id": TEXT,
        "objectType": TEXT,
        "definition": {"type": TEXT, "name": "JSON", "description": "JSON"},
    },
    "result": {
        "success": "BOOLEAN",
        "score": dict.fromkeys(("scaled", "raw", "min", "max"), "DOUBLE"),
    },
    "context": {"platform": TEXT, "contextActivities": {"parent": TEXT, "grouping": TEXT}},
}
# Record stores export a statement, or a page of them, inside a record of their own.
_WRAPPERS = ("statement", "_source", "event", "payload", "hits", "edges")
_WRAPPED = """try(coalesce(
    hits->>'$.hits[*]._source',
    edges->>'$[*].node.statement',
    [coalesce(statement, _source->>'statement', _source, event, payload)]
))"""


def _in_english(names: str) -> str:
    return f"coalesce({names}->>'en-US', {names}->>'en', ({names}->>'$.*')[1])"


def _as_list(activities: str) -> str:
    """A context's activities, which may be given as one object."""
    array = f"CASE WHEN {activities} ^@ '[' THEN {activities} ELSE '[' || {activities} || ']' END"
    fields = [{"id": TEXT, "definition": {"type": TEXT, "name": "JSON"}}]
    return f"try(json_transform({array}, '{json.dumps(fields)}'))"


def _mailto(address: str) -> str:
    """An address in the form that is hashed on import, even if its domain has no dot."""
    return f"'mailto:' || regexp_replace(nullif({address}, ''), '(?i)^mailto:', '')"


_KIND_OF_VERB = " ".join(f"WHEN '{verb}' THEN '{kind}'" for verb, kind in VERBS.items())
_ROWS = f"""
    WITH unwrapped AS (
        SELECT line, {", ".join(_FIELDS)} FROM records WHERE verb.id IS NOT NULL
        UNION ALL BY NAME
        SELECT line, unnest(try(json_transform(wrapped, '{json.dumps(_FIELDS)}')))
        FROM (SELECT line, unnest({_WRAPPED}) AS wrapped FROM records WHERE verb.id IS NULL)
    ), statements AS (
        SELECT *, CASE
            WHEN verb.id = '{_COMPLETED}' AND regexp_matches(object.id, '{xapi_ids.COURSE_URL}')
                AND lower(object.definition.type) LIKE '%/course' THEN 'pass'
            ELSE CASE verb.id {_KIND_OF_VERB} END
        END AS kind
        FROM unwrapped
        WHERE verb.id IN {tuple(VERBS)}
    ), contexts AS (
        -- Many statements share few contexts, so each is parsed once.
        SELECT activities, course.id AS course_url,
            {_in_english("course.definition.name")} AS course_title, problem
        FROM (
            SELECT activities,
                list_filter(
                    parents || groupings,
                    lambda it: CASE WHEN lower(it.definition.type) LIKE '%/course'
                        THEN NOT contains(it.id, '/mod/imscp/')  -- Moodle types it as a course
                        ELSE regexp_matches(it.id, '{xapi_ids.COURSE_URL}') END
                )[1] AS course,
                list_filter(parents, lambda it: contains(it.id, '+type@problem+'))[1].id AS problem
            FROM (
                SELECT activities,
                    coalesce({_as_list("activities.parent")}, []) AS parents,
                    coalesce({_as_list("activities.grouping")}, []) AS groupings
                FROM (SELECT DISTINCT context.contextActivities AS activities FROM statements)
            )
        )
    ), described AS (
        SELECT *,
            kind IN ('enrolment', 'unenrolment', 'pass', 'fail') AS is_of_course,
            rtrim(actor.account.homePage, '/') AS home_page,
            coalesce(
                {_mailto("actor.mbox")},
                lower(actor.mbox_sha1sum),
                CASE WHEN contains(actor.account.name, '@')
                    THEN {_mailto("actor.account.name")}
                    ELSE home_page || '|' || nullif(actor.account.name, '') END,
                sha1(actor.openid)
            ) AS user_id,
            lower(object.definition.type) AS type,
            {_in_english("object.definition.name")} AS title,
            coalesce(result.score.min, 0) AS least_mark,
            CASE WHEN kind = 'answer' AND result.score.max IS DISTINCT FROM least_mark
                THEN coalesce(
                    result.score.scaled,
                    (result.score.raw - least_mark) / (result.score.max - least_mark)
                ) END AS share,
            -- Open edX also sends each question of a problem, with the problem as its parent.
            CASE WHEN verb.id = '{EVALUATED}' AND problem <> object.id THEN problem END
                AS whole_problem
        FROM statements JOIN contexts ON activities IS NOT DISTINCT FROM context.contextActivities
    ), judged AS (
        SELECT *,
            {event_tables.credit("share")} AS credit,
            CASE kind WHEN 'answer' THEN coalesce(result.success, credit = 1)::TINYINT END
                AS correct,
            CASE WHEN is_of_course OR verb.id = '{_VIEWED}' THEN coalesce(
                context.platform = 'Moodle' OR regexp_matches(object.id, '{_MOODLE_PAGE}')
                    OR rtrim(object.id, '/') = home_page,
                false
            ) END AS is_site_page,
            CASE WHEN kind = 'void' THEN NULL
                WHEN actor.objectType = 'Group' THEN 'actor is a group'
                WHEN user_id IS NULL THEN 'actor has no identifier'
                WHEN object.objectType NOT IN ('Activity', 'GroupActivity')
                    THEN 'object is not an activity'
                WHEN object.id IS NULL THEN 'object has no id'
                WHEN kind = 'answer' AND correct IS NULL THEN 'answer has no success or score'
                WHEN verb.id = '{_COMPLETED}' AND kind = 'view' AND type IS DISTINCT FROM '{_VIDEO}'
                    THEN 'object is not a video'
                WHEN verb.id = '{_VIEWED}' AND CASE
                    WHEN is_site_page THEN NOT regexp_matches(object.id, '{xapi_ids.MOODLE_MODULE}')
                    ELSE regexp_matches(type, '{_NOT_CONTENT}')
                        OR regexp_matches(object.id, '{xapi_ids.COURSE_URL}')
                END THEN 'object is not a module or other content'
                WHEN is_of_course AND NOT CASE
                    WHEN regexp_matches(object.id, '{xapi_ids.COURSE_URL}') THEN true
                    ELSE coalesce(type LIKE '%/course', NOT is_site_page AND verb.id <> '{_LEFT}')
                END THEN 'object is not a course'
            END AS fault
        FROM described
    )
    SELECT line, kind, user_id, correct, credit, lower(id) AS event_id, NULL::VARCHAR AS site,
        CASE kind WHEN 'void' THEN lower(object.id) ELSE coalesce(whole_problem, object.id) END
            AS item_id,
        CASE WHEN is_of_course THEN object.id ELSE course_url END AS course_id,
        CASE kind WHEN 'void' THEN '{_UNUSED_TIME}' ELSE coalesce(timestamp, stored) END
            AS timestamp,
        CASE WHEN whole_problem IS NOT NULL THEN {QUESTION} END AS sequence,
        CASE WHEN whole_problem IS NOT NULL THEN NULL
            WHEN kind = 'answer'
                THEN coalesce({_in_english("object.definition.description")}, title)
            ELSE title END AS name,
        CASE WHEN is_of_course THEN title ELSE course_title END AS course_name,
        'verb ' || verb.id || ': ' || fault AS skip
    FROM judged
    UNION ALL BY NAME
    SELECT line, coalesce(verb.id[:200], '(none)') AS other_verb, '{_UNUSED_TIME}' AS timestamp
    FROM unwrapped WHERE coalesce(verb.id, '') NOT IN {tuple(VERBS)}
"""
STATEMENTS = RecordFormat(
    "xAPI statements",
    _FIELDS | dict.fromkeys(_WRAPPERS, TEXT),
    sign=f"CASE WHEN verb.id IS NULL THEN try({_WRAPPED}[1]->>'$.verb.id') ELSE verb.id END "
    "IS NOT NULL",
    rows=_ROWS,
)
