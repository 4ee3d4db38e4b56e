import base64
import csv
import html
import io
import re
import shutil
from concurrent.futures import Future

import matplotlib
import numpy as np
import pandas as pd
import pytest

from bandit_agents import Results, compare, run_study, write_report
from bandit_agents.study import report
from bandit_agents.study.page.exhibits import file_names
from bandit_agents.study.page.latex import escape

NAMES = ["<script>window.ran=1</script>", "=1+1", "$x_$", "50%", "../a", "_a"]
GAME = "../<b>$x_$"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "out"
    agents = [{"name": f"exp3:eta={0.1 * i}", "label": x} for i, x in enumerate(NAMES, start=1)]
    study = {
        "title": NAMES[0],
        "runs": 8,
        "tuning_runs": 2,
        "agents": [*agents, "hedge", {"name": "exp3", "tune": {"eta": [0.1, 0.2]}}],
        "env": {"id": "StochasticBandit-v0", "label": GAME, "sweep": {"horizon": [30, 90]}},
    }
    run_study(study, folder)
    return write_report(folder)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(page, width):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        tab, fetched, errors = browser.new_page(viewport={"width": width, "height": 800}), [], []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))
        tab.goto(page.as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [page.as_uri()]
        assert not errors and tab.locator("script, b").count() == 0
        assert tab.title() == tab.inner_text("h1") == NAMES[0]
        assert tab.evaluate("[...document.images].map(x => x.naturalWidth > 0)") == [True] * 6
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        ranked = tab.locator("table").nth(1).locator("td:nth-child(2)").all_inner_texts()
        assert set(ranked) == {*NAMES, "hedge (full feedback)", "exp3 (tuned)"}
        tab.locator("summary").first.click()
        assert tab.locator("details").first.locator("tbody tr:visible").count() == 28


def test_names_stay_text_in_every_figure(page):
    images = svgs(page.read_text("utf-8"))
    assert len(images) == 6
    for place, svg in enumerate(images):
        shown = html.unescape("".join(re.findall(r"<text[^>]*>([^<]*)</text>", svg)))
        assert "<script" not in svg
        assert all(name in shown for name in [*NAMES, *[GAME] * (place > 0)])


def test_exports_hold_the_numbers_and_keep_names_as_text(page):
    exports, results = page.parent / "exports", Results.load(page.parent)
    assert [path.name for path in page.parent.parent.iterdir()] == ["out"]
    assert all(re.fullmatch(r"[A-Za-z0-9-]+\.(pdf|csv|tex)", x.name) for x in exports.iterdir())
    assert [x.read_bytes()[:4] for x in exports.glob("*.pdf")] == [b"%PDF"] * 6
    summary = pd.read_csv(exports / "summary.csv", converters={"regret": float})
    assert summary["regret"].equals(results.summary()["regret"])
    for name in "overview", "summary", "leaderboard", "paired", "growth", "curves":
        cells = {
            x for row in csv.reader(io.StringIO((exports / f"{name}.csv").read_text())) for x in row
        }
        assert "'=1+1" in cells and "=1+1" not in cells
    latex = (exports / "leaderboard.tex").read_text()
    assert r"& \$x\_\$ &" in latex and r"& 50\% &" in latex and r"\textless{}script" in latex
    assert pd.read_parquet(page.parent / "runs.parquet").equals(results.runs)


def test_latex_escapes():
    assert escape(r"[a]--\input{x}~^&#") == (
        r"{[}a{]}-{}-\textbackslash{}input\{x\}\textasciitilde{}\textasciicircum{}\&\#"
    )


def test_file_names_never_collide():
    names = file_names(["a b", "a-b", "A-B", "a/b", "..", "日本", "中国", "x" * 300])
    assert len({name.lower() for name in names.values()}) == 8
    assert max(map(len, names.values())) < 80


def test_one_run_of_one_agent_still_makes_a_page(tmp_path, cli):
    compare("StochasticBandit-v0", "exp3", env_kwargs={"horizon": 1}, runs=1).save(tmp_path)
    assert cli("report", tmp_path, "--no-exports")[0] == 0
    assert "nan" not in re.sub('src="[^"]*"', "", (tmp_path / "report.html").read_text("utf-8"))
    assert not (tmp_path / "exports").exists()


def test_csv_on_the_command_line_keeps_a_formula_as_text(capsys):
    from bandit_agents.cli.summary import print_summary

    print_summary(compare("StochasticBandit-v0", {"=1+1": "exp3"}, runs=2), "csv")
    assert ",'=1+1," in capsys.readouterr().out


def test_a_loose_bound_or_a_lost_agent_does_not_flatten_the_curves():
    agents = {f"a{i}": f"exp3:eta=0.0{i + 4}" for i in range(5)} | {"lost": "uniform"}
    game = {"means": [0, 1], "horizon": 2000}
    results = compare("StochasticBandit-v0", agents, env_kwargs=game, runs=4)
    results.curves["bound"] = results.curves["agent"].map({"a0": 1e6, "a1": 30.0})
    (axes,) = results.plot().axes
    assert 30 < axes.get_ylim()[1] < 60
    assert [x.get_xydata().tolist() for x in axes.lines if x.get_marker() == "<"] == [[[2000, 30]]]
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert "a0, bound 1,000,000" in labels and labels[0].startswith("lost, ends at")
    drawn = next(line for line in axes.lines if line.get_label() == "a2").get_ydata()
    assert np.array_equal(drawn[1:], results.curves.query("agent == 'a2'")["regret"])


def svgs(page):
    return [base64.b64decode(x).decode() for x in re.findall(r'base64,([^"]+)"', page)]


def test_other_processes_draw_the_same_files_in_the_users_style(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_GAMES_WORTH_A_PROCESS", 1)
    compare("StochasticBandit-v0", "exp3", env_kwargs={"horizon": 20}, runs=3).save(tmp_path)

    def files(jobs):
        shutil.rmtree(tmp_path / "exports", ignore_errors=True)
        write_report(tmp_path, jobs=jobs)
        return {path.name: path.read_bytes() for path in tmp_path.rglob("*.*")}

    with matplotlib.rc_context({"axes.facecolor": "#123456"}):
        alone = files(jobs=1)
        monkeypatch.setattr(Future, "cancel", lambda self: False)  # Leaves all to the worker.
        assert files(jobs=2) == alone
    assert all("#123456" in svg for svg in svgs(alone["report.html"].decode()))
    assert all(b"/FontFile2" in alone[name] for name in alone if name.endswith(".pdf"))
