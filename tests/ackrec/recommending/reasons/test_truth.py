"""Every reason is read back from its text, and its claim is checked against plain lists of rows."""

import random
import re
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ackrec
from ackrec.recommending.models.base import Explanation
from ackrec.recommending.models.default.sources import score_parts
from ackrec.recommending.reasons import Reasons
from ackrec.wording import Catalogue

LANGUAGES = [Catalogue().language(code) for code in ("en", "zh")]
DAY = pd.Timestamp("2024-03-01")


class Platform:
    """Random tables. Videos are v0, v1 and so on; concepts k0, courses c0 and learners u0."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.videos = [f"v{n}" for n in range(rng.randint(6, 24))]
        self.concepts = [f"k{n}" for n in range(rng.randint(6, 24))]
        self.courses = [f"c{n}" for n in range(rng.randint(1, 4))]
        self.users = [f"u{n}" for n in range(rng.randint(3, 10))]
        self.teaches = {v: rng.sample(self.concepts, rng.randint(1, 2)) for v in self.videos}
        self.teaches |= {concept: [concept] for concept in self.concepts}
        self.positions = {}
        for course in self.courses:
            share_a_position = rng.choice([1, 1, 1, 2, 99])
            for place, video in enumerate(rng.sample(self.videos, rng.randint(2, 6))):
                self.positions[course, video] = place // share_a_position
        self.closed = {slot for slot in self.positions if rng.random() < 0.15}
        self.teachers = {course: rng.choice("st") for course in self.courses}
        self.needs = [rng.sample(self.concepts, 2) for _ in range(4)]
        self.links = [rng.sample(self.concepts, 2) for _ in range(4)]
        self.enrolled = {
            (user, rng.choice(self.courses)): rng.random() < 0.3 for user in self.users
        }  # and whether they left
        items = self.videos * 3 + self.concepts
        self.rows = {
            user: [(rng.randrange(9), rng.choice(items)) for _ in range(rng.randint(0, 6))]
            for user in self.users
        }
        self.rows["u0"] += [(0, "v0"), (1, "k0"), (2, "v1")]

    def tables(self):
        def frame(columns, rows):
            return pd.DataFrame(rows, columns=columns.split())

        events = [
            (user, item, DAY + pd.Timedelta(days=day))
            for user, rows in self.rows.items()
            for day, item in rows
        ]
        pairs = [(video, concept) for video in self.videos for concept in self.teaches[video]]
        slots = [(*slot, position) for slot, position in self.positions.items()]
        enrolled = [(*pair, DAY if left else None) for pair, left in self.enrolled.items()]
        return {
            "views": frame("user_id video_id timestamp", [e for e in events if e[1][0] == "v"]),
            "clicks": frame("user_id concept_id timestamp", [e for e in events if e[1][0] == "k"]),
            "concepts": frame("concept_id", self.concepts),
            "video_concepts": frame("video_id concept_id", pairs),
            "course_videos": frame("course_id video_id position", slots),
            "course_teachers": frame("course_id teacher_id", self.teachers.items()),
            "enrollments": frame("user_id course_id left", enrolled),
            "prerequisites": frame("prerequisite_id concept_id", self.needs),
            "concept_links": frame("concept_id related_id", self.links),
        }

    def used(self, user):
        return {item for _, item in self.rows[user]}

    def met(self, user):
        return {concept for item in self.used(user) for concept in self.teaches[item]}

    def own_courses(self, user):
        watched = {course for course, video in self.positions if video in self.used(user)}
        return watched | {course for learner, course in self.enrolled if learner == user}

    def is_offer(self, item, offer):
        return item == offer or offer in self.teaches[item]

    def learners(self, offer):
        return [u for u in self.users if any(self.is_offer(item, offer) for item in self.used(u))]

    def is_popular(self, offer):
        counts = [len(self.learners(o)) for o in (self.videos if "v" in offer else self.concepts)]
        met = [count for count in counts if count]
        return 5 * sum(count >= len(self.learners(offer)) for count in met) <= len(met)

    def went_on(self, user, item, offer):
        return any(
            earlier == item and self.is_offer(later, offer) and day < later_day
            for other in set(self.users) - {user}
            for day, earlier in self.rows[other]
            for later_day, later in self.rows[other]
        )

    def holds(self, key, named, user, offer, concept, video, shown_course, closed):
        """Whether a sentence, with the item and course that it names, is true of a row."""
        item, course, used = named.get("item"), named.get("course"), self.used(user)
        place = {v: position for (c, v), position in self.positions.items() if c == course}
        watched = used & place.keys()
        is_own = course in self.own_courses(user)
        if "other" in named and named["other"] != shown_course:
            return False
        if key in ("next", "resume", "furthest", "further_on", "skipped"):
            if item not in watched or video not in place.keys() - used or course != shown_course:
                return False
            left = [v for v in place.keys() - used if (course, v) not in closed]
            is_after = place[item] < place[video]
            is_next = is_after and not any(place[item] <= place[v] < place[video] for v in left)
            last_day = max(day for day, v in self.rows[user] if v in place)
            return {
                "next": is_next,
                "resume": is_next and (last_day, item) in self.rows[user],
                "furthest": is_next and place[item] == max(map(place.get, watched)),
                "further_on": is_after,
                "skipped": place[video] < place[item],
            }[key]
        match key:
            case "taking" | "starter_course":
                return course == shown_course and self.enrolled.get((user, course)) is False
            case "begun":
                return course == shown_course and bool(watched)
            case "went_on":
                return item in used and self.went_on(user, item, offer)
            case "went_on_from_course":
                is_outside = not any(self.is_offer(v, offer) for v in place)
                return is_own and is_outside and any(self.went_on(user, v, offer) for v in place)
            case "together":
                return item in used and any(item in self.used(u) for u in self.learners(offer))
            case "builds_on":
                return item in self.met(user) and [item, concept] in self.needs
            case "prepares_for":
                return item in self.met(user) and [concept, item] in self.needs
            case "related":
                return item in self.met(user) and {item, concept} in map(
                    set, self.needs + self.links
                )
            case "same_concept":
                return item in self.met(user) and item in self.teaches[video]
            case "same_teacher":
                return is_own and self.teachers[course] == self.teachers[shown_course]
            case "same_learners":
                both = [u for u in self.users if {course, shown_course} <= self.own_courses(u)]
                return is_own and bool(set(both) - {user})
            case "course_teaches":
                return item in self.met(user) and any(item in self.teaches[v] for v in place)
            case "popular" | "starter_popular":
                return self.is_popular(offer)
            case "popular_from_course":
                return course == shown_course and self.is_popular(offer)
            case "studied":
                return bool(self.learners(offer))
            case "starter_first":
                return any(
                    day == min(rows)[0] and self.is_offer(first, offer)
                    for rows in self.rows.values()
                    for day, first in rows
                )
            case "in_course":
                return course == shown_course and user not in self.learners(offer)
        return key in ("unstudied", "starter") and user not in self.learners(offer)


def read(reason, language):
    """The key of a reason's sentence, and what it names."""
    text = re.sub(r" \(c\d\)|（c\d）", "", reason)
    for key, template in language.sentences.items():
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[a-z][0-9]+)", re.escape(template))
        if key.startswith("reasons.") and (found := re.fullmatch(pattern, text)):
            return key.removeprefix("reasons."), found.groupdict()
    raise AssertionError(f"{reason} is not in the catalogue.")


def check_any_explanation(seed, by_video, language):
    """Offer every unmet thing with random contributions, and count the sentences given."""
    platform = Platform(seed)
    network = ackrec.build_network(platform.tables())
    ids, rng = network.dataset.ids, np.random.default_rng(seed)
    rows = [
        (user, concept, video, course)
        for user in ids["learner"]
        for video in platform.videos
        for course in [c for c, v in platform.positions if v == video] or [None]
        for concept in platform.teaches[video]
        if video not in platform.used(user) and (course, video) not in platform.closed
        if by_video or concept not in platform.met(user)
    ]
    kinds = "learner", "concept", "video", "course"
    cells = [ids[kind].get_indexer([row[at] for row in rows]) for at, kind in enumerate(kinds)]
    parts = (
        ("starter",)
        if seed % 3 == 0
        else (*score_parts(), "teacher", "shared-learners", "shared-concepts")
    )
    shape = len(rows), len(parts)
    explanation = Explanation(parts, rng.normal(size=shape) * (rng.random(shape) < 0.2))
    slots = zip(
        ids["course"][network.syllabi.owner], ids["video"][network.syllabi.item], strict=True
    )
    available = np.array([slot not in platform.closed for slot in slots])

    reasons = Reasons(network).words(
        explanation, network.histories, *cells, by_video, available, language
    )

    said = Counter()
    for (user, concept, video, course), reason in zip(rows, reasons, strict=True):
        key, named = read(reason, language)
        row = user, video if by_video else concept, concept, video, course
        assert platform.holds(key, named, *row, platform.closed), (row, reason)
        said[key] += 1
    return said


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(LANGUAGES))
def test_every_claim_holds_whatever_the_score_is_made_of(seed, by_video, language):
    check_any_explanation(seed, by_video, language)


def test_the_random_platforms_bring_out_every_sentence():
    said = sum(
        (check_any_explanation(seed, seed % 2 == 0, LANGUAGES[0]) for seed in range(22)), Counter()
    )

    keys = [key for key in LANGUAGES[0].sentences if key.startswith("reasons.")]
    assert {f"reasons.{key}" for key in said} == set(keys)


@pytest.mark.parametrize("model", ["ackrec", "markov", "ease", "popularity"])
def test_every_claim_of_a_trained_model_holds(model):
    platform = Platform(3)
    options = {"epochs": 1} if model == "ackrec" else {}
    recommender = ackrec.train(platform.tables(), model, settings=options)

    for by, other_courses in product(("concept", "video"), (False, True)):
        lists = recommender.recommend(top=30, by=by, other_courses=other_courses, language="zh")
        assert len(lists) > 10
        for row in lists.itertuples():
            key, named = read(row.reason, LANGUAGES[1])
            offer = row.video_id if by == "video" else row.concept_id
            shown = row.user_id, offer, row.concept_id, row.video_id, row.course_id
            assert platform.holds(key, named, *shown, closed=()), row
