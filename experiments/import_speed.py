"""Time `ackrec import` against a `json.loads` loop into pandas, and the loading of a large table.

    python -m experiments.import_speed SCRATCH [--only openedx|mooccube] [--scale 1] [--rounds 3]

The sources are generated in SCRATCH (3 GB at scale 1) and reused by later runs. Each contender runs
in a process of its own, start-up included. The loop only builds DataFrames; the import also checks
the rows and writes the folder.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0 Safari"
EVENT_SHARES = {"play_video": 25, "pause_video": 20, "seek_video": 10, "problem_check": 12}
EVENT_SHARES |= {"edx.course.enrollment.activated": 1, "/courses/courseware": 32}


def moments(rng: random.Random) -> Iterator[datetime]:
    while True:
        yield datetime(2023, 1, 1) + timedelta(seconds=rng.random() * 3e7)


def write_openedx(path: Path, scale: float) -> None:
    """A tracking log of 1 GB, with one line in 20,000 cut short."""
    rng = random.Random(0)
    blocks = [f"{rng.getrandbits(128):032x}" for _ in range(5_000)]
    size = 0
    with path.open("w") as file:
        for moment in moments(rng):
            [kind] = rng.choices(list(EVENT_SHARES), list(EVENT_SHARES.values()))
            user, at = rng.randrange(1, 50_000), rng.randrange(len(blocks))
            course, block = f"course-v1:Org+C{at % 50}+2023", blocks[at]
            detail: object = json.dumps({"id": block, "currentTime": 12.5, "code": "html5"})
            if kind == "problem_check":
                detail = {
                    "problem_id": f"block{course[6:]}+type@problem+block@{block}",
                    "success": rng.choice(["correct", "incorrect"]),
                    "answers": {f"{block}_2_1": "choice_1"},
                    "correct_map": {f"{block}_2_1": {"correctness": "correct", "hint": ""}},
                    "attempts": 1,
                }
            elif "enrollment" in kind:
                detail = {"user_id": user, "course_id": course, "mode": "audit"}
            event = {
                "username": f"learner{user}",
                "event_type": kind,
                "ip": "192.0.2.1",
                "agent": AGENT,
                "host": "courses.example.org",
                "session": blocks[user % len(blocks)],
                "referer": f"https://courses.example.org/courses/{course}/courseware/{block}/",
                "accept_language": "en-US,en;q=0.9",
                "event": detail,
                "event_source": "browser" if "video" in kind else "server",
                "context": {
                    "user_id": user,
                    "org_id": "Org",
                    "course_id": course,
                    "path": "/event",
                },
                "time": moment.isoformat() + "+00:00",
                "page": f"https://courses.example.org/courses/{course}/courseware/{block}/",
            }
            size += file.write(json.dumps(event)[: 300 if rng.random() < 5e-5 else None] + "\n")
            if size >= 1e9 * scale:
                return


def write_mooccube(folder: Path, scale: float) -> None:
    """50,000 learners with 100 views each, of 30,000 videos in 600 courses."""
    rng = random.Random(0)
    videos = [f"V_{rng.getrandbits(128):032x}" for _ in range(30_000)]
    courses = [f"C_course-v1:TsinghuaX+{30_240_000 + number}+sp" for number in range(600)]
    concepts = [f"K_概念{number}_计算机科学技术" for number in range(20_000)]
    times = [f"{m:%Y-%m-%d %H:%M:%S}" for m, _ in zip(moments(rng), range(10**6), strict=False)]

    def activity(video: int) -> dict[str, object]:
        start = rng.choice(times)
        return {
            "course_id": courses[video // 50],
            "video_id": videos[video],
            "watching_count": 2,
            "video_duration": 612.0,
            "local_watching_time": 340,
            "video_progress_time": 338.25,
            "video_start_time": 0.0,
            "video_end_time": 338.25,
            "local_start_time": start,
            "local_end_time": start,
        }

    learners = [f"U_{number}" for number in range(int(50_000 * scale))]
    files = {
        "entities/concept": ({"id": concept, "name": concept[2:-8]} for concept in concepts),
        "entities/video": ({"id": video, "name": "视频"} for video in videos),
        "entities/course": (
            {"id": course, "name": "课程", "video_order": videos[50 * at : 50 * at + 50]}
            for at, course in enumerate(courses)
        ),
        "entities/user": (
            {"id": user, "course_order": rng.sample(courses, 4), "enroll_time": times[:4]}
            for user in learners
        ),
        "relations/video-concept": (f"{v}\t{c}" for v in videos for c in rng.sample(concepts, 8)),
        "additional_information/user_video_act": (
            {"id": user, "activity": [activity(v) for v in rng.sample(range(len(videos)), 100)]}
            for user in learners
        ),
    }
    for name, rows in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / f"{name}.json").open("w", encoding="utf-8") as file:
            for row in rows:
                print(
                    row if isinstance(row, str) else json.dumps(row, ensure_ascii=False), file=file
                )


def loop_openedx(path: Path) -> int:
    import pandas as pd

    views, answers, enrollments = [], [], []
    with path.open(encoding="utf-8") as file:
        for line in file:
            try:
                event = json.loads(line)
            except json.JSONDecodeError:
                continue
            kind, user, when = event["event_type"], event["context"]["user_id"], event["time"]
            if kind == "play_video":
                views.append((user, json.loads(event["event"])["id"], when))
            elif kind == "problem_check" and event["event_source"] == "server":
                detail = event["event"]
                answers.append((user, detail["problem_id"], detail["success"] == "correct", when))
            elif kind == "edx.course.enrollment.activated":
                enrollments.append((user, event["event"]["course_id"], when))
    for frame in map(pd.DataFrame, (views, answers, enrollments)):
        frame["timestamp"] = pd.to_datetime(frame.iloc[:, -1], format="ISO8601")
    return len(views)


def loop_mooccube(folder: Path) -> int:
    import pandas as pd

    views = []
    with (folder / "additional_information/user_video_act.json").open(encoding="utf-8") as file:
        for line in file:
            user = json.loads(line)
            views.extend(
                (user["id"], a["video_id"], a["local_start_time"]) for a in user["activity"]
            )
    frame = pd.DataFrame(views, columns=["user_id", "video_id", "timestamp"])
    frame["timestamp"] = pd.to_datetime(frame["timestamp"], format="ISO8601")
    return len(frame)


def measure(label: str, *arguments: object) -> tuple[float, str]:
    """Run Python with these arguments; print its cost, and return its time and output."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(output)
    cpu, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{label:<32}{seconds:6.1f} s {cpu:6.1f} s of CPU {peak:6.2f} GB", flush=True)
    return seconds, output


def compare(name: str, source: Path, out: Path, rounds: int) -> None:
    # Whoever read the source first would otherwise pay for the disk.
    for path in filter(Path.is_file, [source, *source.rglob("*")]):
        with path.open("rb") as file, Path(os.devnull).open("wb") as nowhere:
            shutil.copyfileobj(file, nowhere)
    command = ["-m", "ackrec", "import", name, source, "--out", out]
    call = f"import sys, experiments.import_speed as s; print(s.loop_{name}(s.Path(sys.argv[1])))"
    imports, loops = [], []
    for _ in range(rounds):
        shutil.rmtree(out, ignore_errors=True)
        imports.append(measure(f"ackrec import {name}", *command)[0])
        seconds, count = measure("json.loads loop", "-c", call, source)
        loops.append(seconds)
    ours, theirs = median(imports), median(loops)
    with (out / "views.csv").open("rb") as file:
        views = sum(1 for _ in file) - 1
    if views != int(count):
        sys.exit(f"The import found {views} views and the loop {count}.")
    print(f"{views:,} views each; medians {ours:.1f} s and {theirs:.1f} s: {theirs / ours:.1f}x\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--only", choices=["openedx", "mooccube"])
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    scratch = arguments.scratch / f"scale-{arguments.scale:g}"
    scratch.mkdir(parents=True, exist_ok=True)
    for name, write in (("openedx", write_openedx), ("mooccube", write_mooccube)):
        if arguments.only not in (None, name):
            continue
        if not (scratch / name).exists():
            write(scratch / "draft", arguments.scale)
            (scratch / "draft").rename(scratch / name)
        compare(name, scratch / name, scratch / f"{name}-data", arguments.rounds)
    if arguments.only != "openedx":
        call = "import sys, ackrec; ackrec.load(sys.argv[1])"
        measure("ackrec.load of that folder", "-c", call, scratch / "mooccube-data")


if __name__ == "__main__":
    main()
