"""The commands behind each page of docs/results. `{data}` holds the public sets."""

from ackrec.recommending.models import DEFAULT_MODEL, MODELS

BOTH = {name: f"{{data}}/{name}" for name in ("mooccube-cs", "xuetangx-clicks")}
MOOCCUBE, CLICKS = BOTH.values()
MOOPER, DBE, TEXTS = "{data}/mooper", "{data}/dbe-kt22", "{data}/course-texts"
OULAD, ASSIST, STATICS, SMALL = "{out}/oulad", "{out}/assist2009", "{out}/statics", "{out}/small"
OTHERS = " ".join(f"--model {name}" for name in MODELS if name != DEFAULT_MODEL)
COUNTING = "--model markov --model item-knn --model ease --model popularity"
JOINT = (
    "--validation --without network --without network,profile"
    " --without skipped,together,history,switch,prerequisite,related"
)
KT, CONTENT = "ackrec kt evaluate", "--set embedding=content"
SHORT = "--set refit=false --set epochs=6 --set validate_every=6 --set epoch_answers=50000"
COLD = [
    f"--model {model} {embedding}"
    for model in ("dkt", f"dkt {SHORT}", f"dkvmn {SHORT}")
    for embedding in ("", CONTENT, f"{CONTENT} --set shuffle_embeddings=true")
]

# Data folders that the other commands read.
INPUTS = {
    OULAD: f"ackrec import oulad {{data}}/oulad --out {OULAD}",
    ASSIST: f"ackrec import sequences {{data}}/assist2009 --out {ASSIST}",
    STATICS: f"ackrec import sequences {{data}}/statics --out {STATICS}",
    SMALL: f"ackrec sample {SMALL} --learners 200 --concepts 150",
}

PAGES = {
    "recommenders": [
        "experiments.compare_models {data} --model ackrec",
        *(
            f"experiments.compare_models {{data}} --row {row} --seeds 1 {OTHERS}"
            for row in range(4)
        ),
        f"experiments.compare_models {{data}} --row 4 --seeds 1 {COUNTING} --model sasrec",
        *(f"experiments.default_parts {data}" for data in BOTH.values()),
        f"experiments.default_parts {MOOCCUBE} --study unwatched --seeds 3",
        f"experiments.default_parts {MOOCCUBE} --study few-learners --seeds 3",
        *(f"experiments.default_parts {data} {JOINT} --seeds 3" for data in BOTH.values()),
        f"experiments.default_parts {MOOPER} {JOINT}",
    ],
    "lists": [f"experiments.list_targets {{data}} --oulad {OULAD} --row {row}" for row in range(8)],
    "paper-findings": [
        f"experiments.ablations {MOOPER} --over user-paths --over concept-paths --seeds 3"
        " --learners 10000 --out {out}/ablations",
        *(f"experiments.ablations {data} --out {{out}}/ablations" for data in BOTH.values()),
        *(
            f"ackrec tune {data} --model ackrec-paper --split last --trials 6"
            f" --out {{out}}/paper-{name}.toml"
            for name, data in BOTH.items()
        ),
    ],
    "tracing": [
        f"{KT} {ASSIST} --out {{out}}/kt-assist2009",
        f"{KT} {STATICS} --out {{out}}/kt-statics",
        f"{KT} {DBE} --out {{out}}/kt-dbe",
        *(f"experiments.tracing_mastery {data}" for data in (DBE, ASSIST)),
        f"{KT} {ASSIST} --out {{out}}/kt-published --fold 1 "
        "--model dkt --model dkvmn --model sakt --model akt --model simplekt",
        *(
            f"{KT} {DBE} --out {{out}}/kt-cold-{number} --split cold {model}"
            for number, model in enumerate(["", *COLD])
        ),
        *(f"experiments.tracing_views {data}" for data in ("{data}/ednet-views", OULAD, "")),
        *(f"experiments.tracing_reuse {data}" for data in (DBE, "")),
        "experiments.tracing_bloom {data}/bloom-objectives/objectives.csv",
    ],
    "groups": [
        f"experiments.groups_outcomes {OULAD}/indicators.csv {{data}}/oulad/studentInfo.csv",
        f"experiments.groups_methods {OULAD}/indicators.csv --seeds 3",
        f"experiments.groups_methods {OULAD}/indicators.csv --seeds 3 --paper",
        "experiments.groups_planted",
    ],
    "training": [
        *(
            f"experiments.baseline_search {data} --out {{out}}/{name}.toml"
            for name, data in BOTH.items()
        ),
        f"experiments.baseline_search {MOOPER} --out {{out}}/mooper.toml {COUNTING}",
        f"experiments.seed_noise {SMALL} --set epochs=30 --set dim=16",
        *(f"experiments.two_processes {data} --seeds 3" for data in BOTH.values()),
        f"experiments.two_processes {ASSIST} --tracer --seeds 3",
        f"experiments.two_machines {SMALL} --set epochs=2",
    ],
    "concepts": [
        f"experiments.concept_terms {TEXTS} --peers",
        f"experiments.concept_tags {TEXTS}",
        f"experiments.concept_prerequisites {TEXTS}/geometry {TEXTS}/physics --tagged {MOOCCUBE}",
    ],
    "reasons": [f"experiments.reason_shares {data}" for data in (MOOCCUBE, CLICKS, MOOPER, OULAD)],
    "class": [
        f"experiments.class_questions {DBE}",
        *(
            f"experiments.class_questions {data} --thresholds --draws 10"
            for data in (ASSIST, "{data}/ednet-views", STATICS)
        ),
    ],
    "risk": [f"experiments.class_risk {{data}}/oulad {OULAD}"],
    "impact": ["experiments.impact_simulation"],
    "plans": ["experiments.plan_simulation"],
}

# These measure time, so each has the machine to itself.
TIMED = {
    "live": [
        "experiments.store_durability",
        f"ackrec train {MOOCCUBE} --out {{out}}/served.ackrec",
        "experiments.store_speed {out}/served.ackrec",
        "experiments.store_speed {out}/served.ackrec --postgresql --events 1000000",
    ],
    "speed": [
        f"experiments.benchmark {{out}}/benchmark --data {MOOCCUBE} --data {CLICKS} "
        f"--data {MOOPER} --data {OULAD} {{peers}}",
        f"experiments.concept_scale {TEXTS}/economics {TEXTS}/statistics {TEXTS}/retrieval "
        f"{TEXTS}/physics",
    ],
}
