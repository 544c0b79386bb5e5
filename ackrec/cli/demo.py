"""`ackrec demo`."""

import shlex
import shutil
import sys
from pathlib import Path

import typer

from ackrec.cli import options
from ackrec.cli.display import show

app = typer.Typer()
_SERVER = "http://127.0.0.1:8000"


@app.command()
def demo(
    out: options.OutFolder = Path("ackrec-demo"),
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Train, evaluate and recommend on a made-up platform."""
    from ackrec.reports import demo as walkthrough
    from ackrec.reports.concepts import PAGE_FILE
    from ackrec.reports.findings import summary

    done = walkthrough.demo(out, seed, device)
    print("\nHow well each model found what learners studied next (made-up data):\n")
    show(summary(done.evaluation))
    user = done.recommendations["user_id"][0]
    print(f"\nWhat the learner {user} should study next:\n")
    show(done.recommendations[["rank", "name", "reason"]])
    if done.from_text is not None:
        print("\nThe same, with concepts that were found in the videos' transcripts:\n")
        show(done.from_text[["rank", "name", "reason"]])
    # Under `make demo` the environment is not on PATH, so name the program as it was called.
    is_on_path = shutil.which("ackrec") or Path(sys.argv[0]).stem != "ackrec"
    program = "ackrec" if is_on_path else sys.argv[0]
    model, tracer = (str(out / name) for name in (walkthrough.MODEL_FILE, walkthrough.TRACER_FILE))
    print(f"\nThe report:      {out / 'report.html'}\nThe tables:      {out / 'data'}")
    if (out / walkthrough.LEARNER_FILE).exists():
        print(f"Learner's page:  {out / walkthrough.LEARNER_FILE}")
    print(f"Teacher's page:  {out / walkthrough.CLASS_FOLDER / 'report.html'}")
    if done.from_text is not None:
        print(f"Found in text:   {out / walkthrough.TEXT_FOLDER / PAGE_FILE}")
    print(f"That list again: {shlex.join([program, 'recommend', model, '--user', user])}")
    serve = [program, "serve", model, "--tracer", tracer, "--store", str(out / "ackrec.db")]
    print(f"In a browser:    {shlex.join(serve)}")
    print(f"  The explorer:  {_SERVER}/")
    print(f"  The live page: {_SERVER}/v1/learners/{user}/link?redirect=true")
