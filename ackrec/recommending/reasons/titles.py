"""What to call a video or concept, so that a learner recognises it."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from ackrec.recommending.videos import given_units
from ackrec.wording import Language
from data_pipeline.graph.network import Network
from data_pipeline.graph.relations import binary
from data_pipeline.tables.schema import Kind

Names = Mapping[Kind, np.ndarray]
_KINDS: tuple[Kind, ...] = ("video", "concept", "course")

# How bare a title is. One that needs its unit gets its course as well.
_TELLING, _NEEDS_COURSE, _NEEDS_UNIT = range(3)
_VIDEOS_AROUND = 2
# Titles that differ only in their numbers are bare if this many share the rest.
_MANY = 3
# The data cannot show these to be bare where a catalogue has only one or two.
_GENERIC = re.compile(
    "video|lecture|lesson|part|unit|section|chapter|week|module|page|reading|text|html|untitled"
    "|introduction|intro|overview|summary|example|exercise|quiz|mp"
    "|视频|课件|部分|导学|导论|引言|概述|简介|小结|总结|例题|实例|练习|本章"
    "|[第章节讲课周中]"
)
# Digits, punctuation, and labels such as the "b" of "(b)" or the "ii" of "Part II".
_NUMBERING = re.compile(r"[\W\d_一二三四五六七八九十上下]|(?<![a-z])([a-z]|[ivx]{2,4})(?![a-z])")


class Titles:
    """Each item's title, with its unit and course where the title is bare."""

    def __init__(self, network: Network, names: Names | None = None) -> None:
        self._network, dataset = network, network.dataset
        names = names or {kind: dataset.names(kind) for kind in _KINDS}
        self._titles = np.concatenate([names["video"], names["concept"]])
        self._has_name = names["concept"] != dataset.ids["concept"].to_numpy(object)
        self.courses = names["course"]

    @cached_property
    def is_bare(self) -> np.ndarray:
        """(items,): whether the title alone would not tell a learner which item is meant."""
        return self._bareness > _TELLING

    @cached_property
    def _bareness(self) -> np.ndarray:
        videos, concepts = np.split(self._titles, [self._network.videos])
        is_id = videos == self._network.dataset.ids["video"].to_numpy(object)
        # A concept belongs to no one course, so a course would not explain its id.
        of_concepts = np.full(len(concepts), _TELLING)
        of_concepts[self._has_name] = _bareness(concepts[self._has_name])
        of_videos = np.full(len(videos), _NEEDS_UNIT)
        of_videos[~is_id] = _bareness(videos[~is_id])
        return np.concatenate([of_videos, of_concepts])

    @cached_property
    def item_courses(self) -> sparse.csr_array:
        """(items, courses): the courses of each video, and those that teach each concept."""
        relation = self._network.relation
        return sparse.vstack([relation("V", "C"), relation("K", "C")], "csr")

    def of(self, item: int, course: int, language: Language) -> str:
        """The item's title. A bare one is followed by its unit, and by `course` unless -1."""
        title = self._titles[item]
        if not self.is_bare[item]:
            return title
        fields = {}
        if unit := self._unit(item):
            fields["unit"] = unit
        # On a platform of one course, its name does nothing to tell "Week 3" from another.
        is_plain = self._network.courses == 1 and self._bareness[item] == _NEEDS_COURSE
        if course >= 0 and not is_plain:
            fields["course"] = self.courses[course]
        if not fields:
            return title
        return language.say(f"titles.with_{'_and_'.join(fields)}", title=title, **fields)

    def of_concepts(self, language: Language) -> np.ndarray:
        """Every concept's title. A bare one is followed by its course, if it has only one."""
        videos, courses = self._network.videos, self.item_courses
        titles = self._titles[videos:].copy()
        for concept in np.flatnonzero(
            self.is_bare[videos:] & (np.diff(courses.indptr)[videos:] == 1)
        ):
            item = videos + int(concept)
            titles[concept] = self.of(item, courses.indices[courses.indptr[item]], language)
        return titles

    @cached_property
    def _units(self) -> np.ndarray:
        """(videos,): the title of each video's unit, or "".

        Where the data gives none, it is the concept that is taught most around the video, and
        least elsewhere.
        """
        network = self._network
        teaches = network.relation("V", "K")
        nearby = ((_neighbours(network) @ teaches) * teaches).tocoo()
        video, concept = nearby.row, nearby.col
        fit = nearby.data**2 / teaches.sum(axis=0)[concept]
        says_more = self._titles[video] != self._titles[network.videos + concept]
        order = np.lexsort((concept, -fit, self.is_bare[network.videos + concept]))
        order = order[(self._has_name[concept] & says_more)[order]]
        videos, best = np.unique(video[order], return_index=True)
        units = np.full(network.videos, "", object)
        units[videos] = self._titles[network.videos + concept[order][best]]
        given, listed = given_units(network), network.syllabi.item
        is_given = (given != "") & (given != self._titles[listed])
        units[listed[is_given]] = given[is_given]
        return units

    def _unit(self, item: int) -> str:
        videos = self._network.videos
        if item >= videos or self._bareness[item] != _NEEDS_UNIT:
            return ""
        return self._units[item]


def _neighbours(network: Network) -> sparse.csr_array:
    """(videos, videos): one for each video itself, and those just around it in a syllabus."""
    video, course = network.syllabi.item, network.syllabi.owner
    near = sparse.eye_array(network.videos, format="csr")
    for step in range(1, _VIDEOS_AROUND + 1):
        slot = np.flatnonzero((course[:-step] == course[step:]) & network.is_ordered[course[step:]])
        pairs = np.ones(len(slot)), (video[slot], video[slot + step])
        near += sparse.csr_array(pairs, shape=near.shape)
    return binary(near + near.T)


def _bareness(titles: np.ndarray) -> list[int]:
    """What each title needs beside it, to be told from the others."""
    whole = [title.casefold() for title in titles]
    stems = [_NUMBERING.sub("", title) for title in whole]
    with_title, with_stem = Counter(whole), Counter(stems)

    def needs(title: str, stem: str) -> int:
        if with_title[title] > 1 or not _GENERIC.sub("", stem):
            return _NEEDS_UNIT
        return _NEEDS_COURSE if with_stem[stem] >= _MANY else _TELLING

    return list(map(needs, whole, stems))
