from experiments.regenerate import log_path, run, unmatched_rows


def test_a_row_is_listed_if_no_log_holds_one_of_its_figures():
    page = "Prose has 0.111.\n| `a` | 0.895 (0.88–0.91) |\n| `b` | 0.562 | 0.748 |\n"
    logs = ["a 0.8951 0.878 0.912", "b 0.5626 0.748"]

    assert unmatched_rows(page, logs) == ["| `b` | 0.562 | 0.748 |"]


def test_only_a_command_that_failed_is_run_again(tmp_path):
    (tmp_path / "logs").mkdir()
    line, source = "json.tool {source}", tmp_path / "figures.json"
    places = {"source": str(source)}

    assert not run(line, tmp_path, places, {})
    source.write_text("0.25")
    assert run(line, tmp_path, places, {})
    source.write_text("0.75")
    assert run(line, tmp_path, places, {})
    assert log_path(tmp_path, line).read_text().endswith("0.25\n")
