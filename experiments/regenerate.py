"""Measure every figure in the docs again, and write each one's output to a log.

    python -m experiments.regenerate FOLDER [--page NAME]... [--peers PYTHON]

FOLDER holds the public sets that docs/results/README.md names. All the pages take some hours on
two cores. The comparisons with other libraries need the interpreter that docs/results/speed.md
sets up, and those of concepts need the packages yake and keybert.
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

from ackrec.recommending.models import DEFAULT_MODEL, MODELS

BOTH = ("{data}/mooccube-cs", "{data}/xuetangx-clicks")
MOOCCUBE, CLICKS = BOTH
OTHERS = " ".join(f"--model {name}" for name in MODELS if name != DEFAULT_MODEL)
TEXTS = "{data}/course-texts"
SEQUENCES = ("assist2009", "statics")
KT, CONTENT = "ackrec kt evaluate", "--set embedding=content"
SHORT = "--set refit=false --set epochs=6 --set validate_every=6 --set epoch_answers=50000"

# The commands behind each page of docs/results.
PAGES = {
    "recommenders": [
        "experiments.compare_models {data} --model ackrec",
        "experiments.compare_models {data} --seeds 1 " + OTHERS,
        *(f"experiments.default_parts {data}" for data in BOTH),
        f"experiments.default_parts {MOOCCUBE} --study unwatched --seeds 3",
        f"experiments.default_parts {MOOCCUBE} --study few-learners --seeds 3",
    ],
    "lists": [
        "ackrec import oulad {data}/oulad --out {out}/oulad",
        "experiments.list_targets {data} --oulad {out}/oulad",
    ],
    "paper-findings": [
        line.replace("DATA", data).replace("NAME", Path(data).name)
        for data in BOTH
        for line in (
            "experiments.ablations DATA --out {out}/ablations",
            "ackrec tune DATA --model ackrec-paper --split last --trials 6"
            " --out {out}/paper-NAME.toml",
            "ackrec evaluate DATA --model ackrec-paper --config {out}/paper-NAME.toml"
            " --split last --out {out}/paper-NAME",
        )
    ],
    "tracing": [
        *(f"ackrec import sequences {{data}}/{name} --out {{out}}/{name}" for name in SEQUENCES),
        *(f"{KT} {{out}}/{name} --out {{out}}/kt-{name}" for name in SEQUENCES),
        f"{KT} {{data}}/dbe-kt22 --out {{out}}/kt-dbe",
        f"{KT} {{out}}/assist2009 --out {{out}}/kt-published --fold 1 "
        "--model bkt --model dkt --model dkvmn --model sakt --model akt",
        f"{KT} {{data}}/dbe-kt22 --out {{out}}/kt-cold --split cold",
        *(
            f"{KT} {{data}}/dbe-kt22 --out {{out}}/kt-cold --split cold --model {model} {embedding}"
            for model in ("dkt", f"dkt {SHORT}", f"dkvmn {SHORT}")
            for embedding in ("", CONTENT, f"{CONTENT} --set shuffle_embeddings=true")
        ),
        "experiments.tracing_reuse --seeds 2",
        "experiments.tracing_reuse {data}/dbe-kt22 --seeds 2",
        "experiments.tracing_bloom {data}/bloom-objectives/objectives.csv",
    ],
    "groups": [
        "ackrec import oulad {data}/oulad --out {out}/oulad",
        "experiments.groups_methods {out}/oulad/indicators.csv",
        "experiments.groups_methods {out}/oulad/indicators.csv --paper",
        "experiments.groups_planted",
    ],
    "training": [
        f"experiments.baseline_search {MOOCCUBE} --out {{out}}/mooccube-cs.toml",
        f"experiments.baseline_search {CLICKS} --out {{out}}/xuetangx-clicks.toml",
        "ackrec sample {out}/small --learners 200 --concepts 150",
        "experiments.seed_noise {out}/small --set epochs=30 --set dim=16",
        *(f"experiments.two_processes {data} --seeds 3" for data in BOTH),
        "ackrec import sequences {data}/assist2009 --out {out}/assist2009",
        "experiments.two_processes {out}/assist2009 --tracer --seeds 3",
    ],
    "concepts": [
        f"experiments.concept_terms {TEXTS} --peers",
        f"experiments.concept_tags {TEXTS}",
        f"experiments.concept_prerequisites {TEXTS}/geometry {TEXTS}/physics --tagged {MOOCCUBE}",
        f"experiments.concept_scale {TEXTS}/economics {TEXTS}/statistics {TEXTS}/retrieval "
        f"{TEXTS}/physics",
    ],
    "reasons": [
        "ackrec import oulad {data}/oulad --out {out}/oulad",
        f"experiments.reason_shares {MOOCCUBE} {CLICKS} {{data}}/mooper {{out}}/oulad",
    ],
    "class": ["experiments.class_questions {data}/dbe-kt22"],
    "risk": [
        "ackrec import oulad {data}/oulad --out {out}/oulad",
        "experiments.class_risk {data}/oulad {out}/oulad",
    ],
    "live": ["experiments.store_durability"],
    "impact": ["experiments.impact_simulation"],
    "plans": ["experiments.plan_simulation"],
    "speed": [
        f"experiments.benchmark {{out}}/benchmark --data {MOOCCUBE} --data {CLICKS} {{peers}}"
    ],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--page", choices=PAGES, action="append")
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--peers", help="an interpreter with benchmark/requirements.txt")
    given = parser.parse_args()

    places = {"data": shlex.quote(str(given.data)), "out": shlex.quote(str(given.out))}
    places["peers"] = shlex.join(["--peers", given.peers]) if given.peers else ""
    given.out.mkdir(parents=True, exist_ok=True)
    for page in given.page or PAGES:
        with (given.out / f"{page}.log").open("w") as log:
            for line in PAGES[page]:
                command = line.format(**places)
                print(f"python -m {command}", flush=True)
                print(f"\n$ python -m {command}", file=log, flush=True)
                subprocess.run(
                    [sys.executable, "-m", *shlex.split(command)], stdout=log, check=True
                )


if __name__ == "__main__":
    main()
