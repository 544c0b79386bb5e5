"""The 3-line and 4-line files of knowledge-tracing research: one block of lines per learner."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from data_pipeline.importers.intake import Intake
from data_pipeline.importers.sources import source_files
from data_pipeline.messages import InputError, log
from data_pipeline.reading.text_files import text_blocks

_SEPARATORS = str.maketrans({";": ",", "\t": ",", '"': None, " ": None})
Line = tuple[int, list[str]]


@dataclass(frozen=True)
class Block:
    student: str | None
    questions: tuple[str, ...]
    skills: tuple[str, ...]
    answers: tuple[str, ...]


def read(intake: Intake) -> None:
    paths = source_files(intake, r"^(?!readme|licen[cs]e).*\.(csv|tsv|txt)(\.gz)?$")
    folds: dict[Block | int, tuple[Block, str]] = {}
    for path, fold in zip(paths, _fold_names(paths), strict=True):
        for block in _blocks(path):
            intake.tally.read["learners"] += 1
            intake.tally.read["positions"] += len(block.answers)
            # Without a student id, equal blocks are different learners who did the same.
            key = block if block.student else len(folds)
            intake.tally.skip("learner repeats an earlier block", key in folds)
            folds.setdefault(key, (block, fold))
    students = [block.student for block, _ in folds.values()]
    if None in students or len(set(students)) < len(students):
        log.info("The files give no distinct student ids, so learners are numbered from 1.")
        students = [str(number) for number in range(1, len(students) + 1)]
    blocks = [block for block, _ in folds.values()]
    _add_answers(intake, students, blocks)
    _add_concepts(intake, blocks, paths[0].with_name("skill.json"))
    if len(paths) > 1:
        intake.add("folds", pa.table({"user_id": students, "fold": [f for _, f in folds.values()]}))


def _add_answers(intake: Intake, students: list[str | None], blocks: list[Block]) -> None:
    starts = [list(_answer_starts(block)) for block in blocks]
    pairs = [(block, at) for block, found in zip(blocks, starts, strict=True) for at in found]
    merged = sum(len(block.answers) for block in blocks) - len(pairs)
    intake.tally.skip("position repeats an answer for a further skill", merged)
    answers = {
        "user_id": pa.array(students).take(
            np.repeat(np.arange(len(blocks)), list(map(len, starts)))
        ),
        "question_id": [block.questions[at] for block, at in pairs],
        "correct": [int(block.answers[at]) for block, at in pairs],
        "order": np.concatenate([np.arange(len(found)) + 1 for found in starts]),
    }
    intake.add("answers", pa.table(answers))


def _answer_starts(block: Block) -> Iterator[int]:
    """An answer to a question with several skills fills one position per skill."""
    last: list[str] = []
    seen: set[str] = set()
    for at, (*answer, skill) in enumerate(
        zip(block.questions, block.answers, block.skills, strict=True)
    ):
        if answer != last or skill in seen:
            last, seen = answer, set()
            yield at
        seen.add(skill)


def _add_concepts(intake: Intake, blocks: list[Block], names_file: Path) -> None:
    tagged = {pair for block in blocks for pair in zip(block.questions, block.skills, strict=True)}
    pairs = [
        {"question_id": question, "concept_id": concept}
        for question, skill in sorted(tagged)
        for concept in ([skill] if skill == question else skill.split("_"))
    ]
    intake.add("question_concepts", pa.Table.from_pylist(pairs))
    if not names_file.is_file():
        return
    try:
        skills = json.loads("".join(text_blocks(names_file))).items()
    except (json.JSONDecodeError, AttributeError) as error:
        raise InputError(f'{names_file} is not like {{"Fractions": 1}}. Correct it.') from error
    if rows := [{"concept_id": str(number), "name": name} for name, number in skills]:
        intake.add("concepts", pa.Table.from_pylist(rows))


def _blocks(path: Path) -> list[Block]:
    text = "".join(text_blocks(path)).translate(_SEPARATORS)
    stripped = enumerate((line.rstrip(",") for line in text.split("\n")), 1)
    lines = [(number, line.split(",")) for number, line in stripped if line]
    if not lines:
        raise InputError(f"{path} is empty. Remove it, or check the path.")
    # The first line of a block looks the same in both layouts, so each is tried.
    blocks, stop = max((_parse(lines, size) for size in (4, 3)), key=lambda result: result[1])
    if stop < len(lines):
        raise InputError(
            f"{path}, line {lines[stop][0]}: this does not start a learner's block. A block is a "
            "length or `index,student`, then one or two lines of ids and one of 0s and 1s, all "
            "equally long. Correct it, or check the format."
        )
    if not blocks:
        raise InputError(f"{path} holds no answers. Remove it, or check the path.")
    return blocks


def _parse(lines: list[Line], size: int) -> tuple[list[Block], int]:
    """The blocks of `size` lines, and how many lines fit."""
    blocks, at = [], 0
    while at < len(lines):
        head, *body = (cells for _, cells in lines[at : at + size])
        if head == ["0"]:  # a learner with no answers, whose other lines are empty
            at += 1
            continue
        length = len(body[-1]) if len(body) == size - 1 else -1
        if (
            not (len(head) == 2 or head == [str(length)])
            or {len(cells) for cells in body} != {length}
            or not set(body[-1]) <= {"0", "1"}
            or not all(map(all, body))
        ):
            break
        student = head[1] if len(head) == 2 else None
        blocks.append(Block(student, tuple(body[0]), tuple(body[-2]), tuple(body[-1])))
        at += size
    return blocks, at


def _fold_names(paths: list[Path]) -> list[str]:
    """The number that ends each file's name if those differ, else the names."""
    stems = [path.name.split(".")[0] for path in paths]
    numbers = [found[0] for stem in stems if (found := re.search(r"\d+$", stem))]
    return numbers if len(set(numbers)) == len(paths) else stems
