"""Caption files as the words that are spoken: SRT, WebVTT, Open edX's sjson and plain text."""

import html
import json
import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

import pandas as pd

from data_pipeline.base.messages import InputError, warn
from data_pipeline.tables.markup import prose, tidy
from data_pipeline.tables.reading.text_files import decoded
from data_pipeline.tables.schema import MAX_CELL_BYTES

_SUFFIXES = (".srt", ".vtt", ".txt")  # of one video's files, the first that can be read is used
_LANGUAGE_SUFFIX = re.compile(r"\.[a-z]{2,3}(-\w+)?$")

Span = tuple[float, float]  # from one second of a video to another
WHOLE: Span = (-math.inf, math.inf)
_Cue = tuple[float, float, list[str]]  # its start and end in seconds, and its lines

_TIMING = re.compile(r"\d:\d\d[.,]\d+ *-->")
# Styles, voices and the times of single words.
_TAG = re.compile(r"<rt>[^<]*|</?[a-zA-Z][^<>\n]*>|<[\d:.]+>|\{\\[^{}\n]*\}")
_VTT_BLOCK = re.compile(r"\n\n(?:NOTE|STYLE|REGION)\b.*?(?=\n\n|\Z)", re.DOTALL)
_VTT_CUE_NAME = re.compile(r"\n\n.+(?=\n.*-->)")
_SOUND = re.compile(
    r"\[(?<!\w\[)[^\[\]]{0,60}\]|[♪♫]|[(（](?i:(?:\w+ )?(?:music|laugh|applau|inaudible|silence"
    r"|chuckl|cough|sigh|音乐|笑声|掌声)\w{0,4}(?: playing)?)[)）]"
)
_UNSURE = re.compile(r"\[\? ([^\[\]]*) \?\]")  # how transcribers mark a word that they guessed
_TURN = re.compile(r"^(?:>>+|- |-(?=[A-Z])) *", re.MULTILINE)  # marks a change of speaker
_LABEL = re.compile(
    r"^[A-Z][\w.'-]{0,30}(?: [A-Z\d][\w.'-]{0,30}){0,2}:(?!\S)"
    r"|^(?:老师|学生|讲师|旁白|主持人)[:：]",
    re.MULTILINE,
)


def read_folder(folder: Path, known_ids: Container[str], encoding: str | None) -> pd.DataFrame:
    """The `transcripts` in a folder of files that are named for their videos.

    A name may end in a language, as in `intro.en.vtt`, if the rest is one of `known_ids`.
    """
    files: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SUFFIXES and not path.name.startswith(".") and path.is_file():
            name = path.relative_to(folder).with_suffix("").as_posix()
            shorter = _LANGUAGE_SUFFIX.sub("", name)
            video_id = shorter if name not in known_ids and shorter in known_ids else name
            files.setdefault(video_id, []).append(path)
    texts = {
        video_id: text
        for video_id, paths in files.items()
        if (text := first_readable(sorted(paths, key=_preference), encoding))
    }
    return pd.DataFrame({"video_id": list(texts), "text": list(texts.values())}, dtype="str")


def first_readable(
    paths: Iterable[Path], encoding: str | None, root: Path | None = None, span: Span = WHOLE
) -> str:
    """The words of the first file that has any. A broken one is named, from `root`, and skipped."""
    for path in paths:
        try:
            if text := read_captions(path, encoding, span):
                return text
        except (InputError, OSError) as error:
            reason = str(error).replace(str(root), root.name) if root else error
            warn(f"A caption file is skipped. {reason}")
    return ""


def read_captions(path: Path, encoding: str | None = None, span: Span = WHOLE) -> str:
    """The words of a caption file within `span`, without times, styles, speakers or sounds."""
    if path.stat().st_size > MAX_CELL_BYTES:
        raise InputError(f"{path} is larger than the limit of 10 MB. Check that it is captions.")
    content = "".join(decoded(path, encoding))
    if path.suffix.lower() == ".txt" and not _TIMING.search(content):
        return _spoken(content)
    is_sjson = path.suffix.lower() == ".sjson" or content.lstrip().startswith("{")
    cues = _sjson_cues(content, path) if is_sjson else _timed_cues(content, path)
    played = [lines for start, end, lines in cues if end > span[0] and start < span[1]]
    # A sentence runs on from cue to cue.
    return _spoken("\n".join(_new_lines(played))).replace("\n", " ")


def _preference(path: Path) -> tuple[bool, int]:
    return "." in path.stem, _SUFFIXES.index(path.suffix.lower())


def _sjson_cues(content: str, path: Path) -> list[_Cue]:
    try:
        given = json.loads(content)
        cues = zip(given["start"], given["end"], given["text"], strict=False)
        return [(start / 1000, end / 1000, (text or "").split("\n")) for start, end, text in cues]
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise InputError(
            f"{path} is not JSON with the lists start, end and text. Save it again."
        ) from error


def _timed_cues(content: str, path: Path) -> list[_Cue]:
    import pysubs2

    is_vtt = content.lstrip().startswith("WEBVTT") or not re.search(r"\d:\d\d:\d\d[.,]", content)
    if is_vtt:  # pysubs2 would take comments and cues' names for words of the cue before
        content = _VTT_CUE_NAME.sub("\n", _VTT_BLOCK.sub("", content))
    cues = pysubs2.SSAFile.from_string(
        _TAG.sub("", content), "vtt" if is_vtt else "srt", keep_html_tags=True
    )
    if not cues:
        raise InputError(f"{path} has no cue with a start and an end. Save it as SRT or WebVTT.")
    return [(cue.start / 1000, cue.end / 1000, cue.text.split(r"\N")) for cue in cues]


def _new_lines(cues: list[list[str]]) -> Iterator[str]:
    """Each line once. In rolling captions, a cue begins with the last lines of the one before."""
    shown: list[str] = []
    for cue in cues:
        # A file that was cut short may end in part of a timing line.
        lines = [line.strip() for line in cue if line.strip() and "-->" not in line]
        longest = min(len(shown), len(lines), 4)
        repeated = next((n for n in range(longest, 0, -1) if shown[-n:] == lines[:n]), 0)
        new = lines[repeated:]
        if new and shown:  # or it adds words to that line
            new[0] = new[0].removeprefix(shown[-1] + " ")
        yield from new
        shown = lines or shown


def _spoken(text: str) -> str:
    text = prose(_TAG.sub("", html.unescape(text)))
    text = _TURN.sub("", tidy(_SOUND.sub("", _UNSURE.sub(r"\1", text))))
    # A label is a speaker's if it is in capitals, opens the text or comes back.
    uses = Counter(_LABEL.findall(text))
    opening = _LABEL.findall(text.partition("\n")[0])
    speakers = {one for one, count in uses.items() if one.isupper() or one in opening or count > 1}
    return tidy(_LABEL.sub(lambda label: "" if label[0] in speakers else label[0], text))
