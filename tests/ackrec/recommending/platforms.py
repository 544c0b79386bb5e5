"""Random small platforms with dates, and what is open on them, worked out row by row."""

from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
from hypothesis import strategies as st

COURSES = ("k0", "k1", "k2")
VIDEOS = tuple(f"v{number}" for number in range(9))
CONCEPTS = tuple(f"c{number}" for number in range(7))
LEARNERS = ("u0", "u1", "u2", "u3")
DAYS = tuple(pd.Timestamp(f"2024-03-0{day} 12:00") for day in range(1, 7))


@dataclass(repr=False)
class Platform:
    """Tables as plain values. `places` gives each (course, video) its opens, closes and url."""

    courses: dict
    places: dict
    offered: dict
    video_concepts: dict
    listed: set  # (course, concept)
    prerequisites: set
    views: dict
    enrolled: set  # (learner, course)

    def __repr__(self):
        return f"Platform(**{vars(self)})"

    @property
    def tables(self):
        rows = {
            "courses course_id name opens closes": [
                (course, f"Course {course}", *dates) for course, dates in self.courses.items()
            ],
            "videos video_id name url offered": [
                (video, f"About {video}", f"https://example.org/{video}", offered)
                for video, offered in self.offered.items()
            ],
            "concepts concept_id name": [(concept, f"Topic {concept}") for concept in CONCEPTS],
            "course_videos course_id video_id position opens closes url": [
                (*place, position, *values)
                for position, (place, values) in enumerate(self.places.items())
            ],
            "video_concepts video_id concept_id": [
                (video, one) for video, concepts in self.video_concepts.items() for one in concepts
            ],
            "course_concepts course_id concept_id": sorted(self.listed),
            "prerequisites prerequisite_id concept_id": sorted(self.prerequisites),
            "views user_id video_id": [
                (user, video) for user, videos in self.views.items() for video in videos
            ],
            "enrollments user_id course_id": sorted(self.enrolled),
        }
        return {
            header.split()[0]: pd.DataFrame(values, columns=header.split()[1:])
            for header, values in rows.items()
            if values
        }

    def watched(self, user):
        return set(self.views.get(user, ()))

    def met(self, user):
        return {concept for video in self.watched(user) for concept in self.video_concepts[video]}

    def own_courses(self, user):
        viewed = {course for course, video in self.places if video in self.watched(user)}
        return viewed | {course for learner, course in self.enrolled if learner == user}

    def taught_in(self, course):
        videos = [video for holder, video in self.places if holder == course]
        carried = {concept for video in videos for concept in self.video_concepts[video]}
        return carried | {concept for holder, concept in self.listed if holder == course}

    def open_videos(self, time):
        """The (course, video) pairs on offer. The course is None for a video that is in none."""
        placed = {
            (course, video)
            for (course, video), (opens, closes, _) in self.places.items()
            if is_within(time, opens, closes) and is_within(time, *self.courses[course])
        }
        loose = {(None, video) for video in set(VIDEOS) - {video for _, video in self.places}}
        return {(course, video) for course, video in placed | loose if self.offered[video]}

    def open_concepts(self, time):
        """The (course, video, concept) triples on offer, with None for no course or no video."""
        carries = self.video_concepts
        triples = {(*pair, one) for pair in self.open_videos(time) for one in carries[pair[1]]}
        carried = {concept for concepts in carries.values() for concept in concepts}
        closed = carried - {concept for _, _, concept in triples}
        for course, concept in self.listed:
            has_video = any(at == course and concept in carries[video] for at, video in self.places)
            if is_within(time, *self.courses[course]) and not has_video and concept not in closed:
                triples.add((course, None, concept))
        unplaced = set(CONCEPTS) - carried - {concept for _, concept in self.listed}
        return triples | {(None, None, concept) for concept in unplaced}

    def link(self, course, video):
        if video is None:
            return None
        return self.places.get((course, video), [""])[-1] or f"https://example.org/{video}"


def is_within(time, opens, closes):
    return (opens is None or opens <= time) and (closes is None or time < closes)


@st.composite
def platforms(draw):
    """Videos in no course, one or several; concepts with no video; units of several parts."""
    course, video, concept = map(st.sampled_from, (COURSES, VIDEOS, CONCEPTS))
    dates = st.sampled_from([(None, None)] * 2) | st.tuples(
        st.sampled_from([None, *DAYS[:3]]), st.sampled_from([None, *DAYS[3:]])
    )
    pairs = draw(st.lists(st.tuples(course, video), min_size=5, max_size=14, unique=True))
    tags = {VIDEOS[0]: [CONCEPTS[0]]}
    for before, one in pairwise(VIDEOS):
        tags[one] = draw(st.lists(concept, max_size=3, unique=True) | st.just(tags[before]))
    views = {user: draw(st.lists(video, max_size=3)) for user in LEARNERS}
    return Platform(
        courses={one: draw(dates) for one in COURSES},
        places={
            pair: (*draw(dates), draw(st.sampled_from(["", "https://{}.example/{}".format(*pair)])))
            for pair in sorted(pairs)
        },
        offered={one: draw(st.sampled_from([True, True, True, False])) for one in VIDEOS},
        video_concepts=tags,
        listed={(COURSES[0], CONCEPTS[-1]), *draw(st.sets(st.tuples(course, concept), max_size=3))},
        prerequisites=draw(st.sets(st.tuples(concept, concept), max_size=4)),
        views=views | {"regular": list(VIDEOS[:4])},
        enrolled=draw(st.sets(st.tuples(st.sampled_from(LEARNERS), course), max_size=3)),
    )


@st.composite
def filters(draw):
    """The keyword arguments that lists and plans share."""
    chosen = {"as_of": draw(st.sampled_from(DAYS)).isoformat()}
    if side := draw(st.sampled_from([None, None, "own_courses", "other_courses"])):
        chosen[side] = True
    for name, ids in (("courses", COURSES), ("exclude", CONCEPTS)):
        if named := draw(st.just([]) | st.lists(st.sampled_from(ids), max_size=2, unique=True)):
            chosen[name] = named
    return chosen
