"""Time plans for everyone beside the top-N export, through Python and through the command.

python -m experiments.plan_speed DATA [--model NAME] [--set KEY=VALUE] [--keep DIR]

With answers in DATA it also times plans with a tracer. `--keep` reuses the models in a folder.
"""

import argparse
import logging
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import ackrec


def command(*arguments: object) -> float:
    """Run `ackrec` and give its peak memory in GB."""
    line = [sys.executable, "-m", "ackrec", *map(str, arguments)]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(messages)
    return usage.ru_maxrss / 1e6


def race(folder: Path, repeats: int) -> None:
    model_file, tracer_file, out = folder / "model", folder / "tracer", folder / "out.parquet"
    model = ackrec.Recommender.load(model_file)
    jobs = {
        "recommend": (model.recommend, ["recommend", model_file]),
        "plan": (lambda users: ackrec.plan(model, users), ["plan", model_file]),
    }
    if tracer_file.exists():
        tracer = ackrec.Tracer.load(tracer_file)
        jobs["plan --tracer"] = (
            lambda users: ackrec.plan(model, users, tracer),
            ["plan", model_file, "--tracer", tracer_file],
        )
    print(model)
    times, memory = {}, {}
    for name, (call, arguments) in jobs.items():
        call(model.network.dataset.ids["learner"][:10])  # loads the compiled code

        def whole(name: str = name, arguments: list = arguments) -> None:
            memory[name] = command(*arguments, "--out", out)

        runs = (lambda call=call: call(None)), whole
        times[name] = [min(timeit.repeat(run, number=1, repeat=repeats)) for run in runs]
        python, shell = (
            f"{seconds:.2f} s ({seconds / export:.2f}×)"
            for seconds, export in zip(times[name], times["recommend"], strict=True)
        )
        print(f"{name:14} Python {python}, command {shell}, {memory[name]:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="ackrec")
    parser.add_argument("--set", action="append", default=[], help="for both models")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    logging.getLogger("ackrec").setLevel(logging.ERROR)
    data, settings = arguments.data, [f"--set={setting}" for setting in arguments.set]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        if not (folder / "model").exists():
            folder.mkdir(exist_ok=True)
            command("train", data, "--out", folder / "model", "--model", arguments.model, *settings)
            if any(data.glob("answers.*")):
                command("kt", "train", data, "--out", folder / "tracer", *settings)
        race(folder, arguments.repeats)


if __name__ == "__main__":
    main()
