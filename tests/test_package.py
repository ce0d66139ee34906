"""The docstrings, the examples and the code in the manual."""

import inspect
import re
import runpy
from pathlib import Path

import csv_log
import matplotlib.pyplot as plt
import pytest

import control_gpi as gpi

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", sorted(set(gpi.__all__) - {"theory", "FailureReason"}))
def test_public_names_have_an_example_and_document_every_argument(name):
    item = getattr(gpi, name)
    assert ">>>" in item.__doc__
    members = (
        inspect.getmembers(item, inspect.isroutine) if inspect.isclass(item) else []
    )
    own = [
        f
        for key, f in members
        if key[0] != "_" and inspect.isfunction(vars(item).get(key))
    ]
    for each in item, *own:
        arguments = set(inspect.signature(each).parameters) - {"self", "args", "kwargs"}
        words = set(re.findall(r"\w+", each.__doc__))
        assert {key for key in arguments if key[0] != "_"} <= words


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem
)
def test_examples_run(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(path), run_name="__main__")
    plt.close("all")
    printed = capsys.readouterr().out
    assert printed
    assert set(re.findall(r"\w+\.png", printed)) == {
        p.name for p in tmp_path.glob("*.png")
    }


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "path",
    [p for p in PAGES if "```python" in p.read_text("utf-8")],
    ids=lambda p: p.stem,
)
def test_the_code_in_the_manual_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csv_log.write_log("motor.csv")
    blocks = re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    plt.close("all")
    assert names["gpi"] is gpi
