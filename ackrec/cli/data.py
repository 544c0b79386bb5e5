"""`ackrec sample`."""

from pathlib import Path
from typing import Annotated

import typer

from ackrec.cli.options import Seed
from data_pipeline.messages import counted, log

app = typer.Typer()


@app.command()
def sample(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A new or empty folder.")],
    learners: Annotated[int, typer.Option(metavar="N", help="How many learners.")] = 600,
    concepts: Annotated[int, typer.Option(metavar="N", help="How many concepts.")] = 150,
    seed: Seed = 0,
) -> None:
    """Write a made-up platform with every table, to try things on."""
    from data_pipeline import synthetic
    from data_pipeline.output import check_folder, whole_folder
    from data_pipeline.writing import write_tables

    check_folder(data, "sample")
    tables = synthetic.sample(learners, concepts, seed)
    with whole_folder(data, "sample") as draft:
        write_tables(tables, draft)
    sizes = (counted(len(tables[f"{n}s"]), n) for n in ("course", "video", "view", "answer"))
    log.info(f"Wrote {counted(learners, 'learner')}, {', '.join(sizes)} to {data}.")
