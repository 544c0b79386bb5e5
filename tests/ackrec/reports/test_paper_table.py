import shutil
import subprocess

import pandas as pd
import pytest

import ackrec

AWKWARD = r"=50% [a_b] & \input{x}"
KEYS = {"candidates": "full", "metric": "NDCG@10"}


class Half:
    def fit(self, tables):
        pass

    def predict(self, user_id, history, question_id):
        return 0.5


def folder(path, values, p_adjusted, covers="learners and training"):
    """An evaluation's files, in which the first model is the best."""
    best, *others = values
    metrics = pd.DataFrame({"model": list(values), **KEYS, "value": list(values.values())})
    tests = {"model": others, "against": best, **KEYS, "p_adjusted": p_adjusted, "covers": covers}
    path.mkdir()
    ackrec.write_result(metrics, path / "metrics.csv")
    ackrec.write_result(pd.DataFrame(tests), path / "tests.csv")
    return path


@pytest.fixture
def results(tmp_path):
    return {
        "sure": folder(tmp_path / "a", {"x": 0.5, AWKWARD: 0.25}, [0.01]),
        "one seed": folder(tmp_path / "b", {AWKWARD: 0.4, "x": 0.3}, [0.01], "learners"),
        "R&D": folder(tmp_path / "c", {"x": 0.2001, "007": 0.2, AWKWARD: 0.1}, [0.9, 0.01]),
    }


def test_the_best_is_bold_and_is_marked_only_if_ahead_of_all(results):
    lines = ackrec.paper_table(results, "FULL ndcg@10").latex().splitlines()
    assert lines[lines.index(r"\midrule") + 1 : lines.index(r"\bottomrule")] == [
        r"x & \textbf{0.500}\rlap{$^{*}$} & 0.300 & \textbf{0.200} \\",
        r"=50\% {[}a\_b{]} \& \textbackslash{}input\{x\} & 0.250"
        r" & \textbf{0.400}\rlap{$^{\dagger}$} & 0.100 \\",
        r"007 & -- & -- & \textbf{0.200} \\",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No TeX is installed.")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_the_latex_compiles(results, tmp_path, packages):
    ackrec.paper_table(results, "full NDCG@10", "100% of #1", "tab:a_b").write(tmp_path / "t.tex")
    head = rf"\documentclass{{article}}\usepackage{{{packages}}}"
    (tmp_path / "paper.tex").write_text(head + r"\begin{document}\input{t}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert r"\newlabel{tab:a_b}" in (tmp_path / "paper.aux").read_text()


@pytest.mark.parametrize("models", [["markov", "popularity"], ["markov"]])
def test_the_command_gives_from_a_folder_what_python_gives_from_a_study(cli, tmp_path, models):
    study = ackrec.evaluate(ackrec.sample(40, 30), models)
    (out := tmp_path / "k=10").mkdir()
    for name in ("metrics", "tests"):
        ackrec.write_result(getattr(study, name), out / f"{name}.csv")
    outcome = cli("table", out, f"Again={out}")
    assert outcome.out == ackrec.paper_table({"k=10": study, "Again": study}).latex(), outcome.err


def test_tracers_are_best_at_their_lowest_loss_and_one_seed_earns_no_star(tmp_path):
    study = ackrec.evaluate_tracers(ackrec.sample(30, 24), {"a": "bkt", "b": Half()}, folds=[1])
    ackrec.write_result(study.metrics, tmp_path / "metrics.csv")
    ackrec.write_result(study.tests, tmp_path / "tests.csv")
    table = ackrec.paper_table({"d": study}, ["AUC", "log_loss"])
    assert table.latex() == ackrec.paper_table({"d": tmp_path}, ["AUC", "log_loss"]).latex()
    cells = table.cells.set_index(["metric", "model"])
    assert cells.loc["log_loss", "best"].idxmax() == cells.loc["log_loss", "value"].idxmin()
    assert cells.loc["AUC", "best"].idxmax() == cells.loc["AUC", "value"].idxmax()
    assert "*" not in set(cells["mark"])


def test_an_ablation_has_a_row_per_setting_and_shares_no_table(results):
    study = ackrec.ablate(ackrec.sample(30, 24), "l2", "ease", values=[1, 100])
    assert ackrec.paper_table({"d": study}).cells["setting"].tolist() == ["1.0", "100.0"] * 2
    with pytest.raises(ackrec.InputError, match="different commands"):
        ackrec.paper_table({"d": study} | results)


def test_text_that_pdflatex_cannot_set_is_kept_with_a_warning(results, caplog):
    assert "学堂在线" in ackrec.paper_table({"学堂在线": results["sure"]}, "full NDCG@10").latex()
    assert "XeLaTeX" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "has no metrics.csv"),
        (["a", "a=b"], "Two results are named"),
        (["a"], "no figure for sampled HR@10"),
        (["a", "--metric", "NDCG@10"], "Unknown metric"),
        (["a", "--label", "a}b"], "may hold only"),
        (["a", "--out", "a/metrics.csv"], "End the name with .tex"),
    ],
)
def test_bad_input_is_refused(cli, results, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("table", *arguments)
    assert (outcome.status, message in outcome.err, outcome.out) == (2, True, ""), outcome.err
