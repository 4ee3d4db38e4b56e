"""Every snippet and example runs, every link leads somewhere, and the site fits a screen."""

import ast
import doctest
import importlib
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import types

import gymnasium as gym
import nbclient
import nbformat
import numpy as np
import pytest

from bandit_agents.cli import make_app
from helpers import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n+)?```(\w*)\n(.*?)```", re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
PUBLIC = re.findall(r"reference/(bandit_[\w.]+)\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
WITH_EXAMPLES = {
    ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
    for root in (ROOT, ROOT / "agents")
    for path in sorted(root.glob("bandit_*/**/*.py"))
    if ">>>" in path.read_text("utf-8")
}
OPTIONAL = {"stable_baselines3", "sb3_contrib", "torch", "pettingzoo"}


def load(name):
    if ".sb3" in name:
        pytest.importorskip("stable_baselines3")
    return importlib.import_module(name)


def public_names(name):
    module = load(name)
    return {x: getattr(module, x) for x in module.__all__}


def commands(block):
    pattern = r"^(?:\$ )?(?:uv run )?bandit-envs (.*)"
    lines = re.findall(pattern, block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@every_page
def test_snippets_run(page, cli, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    if any(
        re.search(r"stable_baselines3|\.sb3|bandit-envs train", code)
        for _, kind, code in blocks
        if kind != "console"
    ):
        pytest.importorskip("stable_baselines3")
    if any("parallel_env" in code for _, _, code in blocks):
        pytest.importorskip("pettingzoo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, "snippets", module)
    for name, kind, code in blocks:
        if name:
            (tmp_path / name).write_text(code, encoding="utf-8")
        elif kind == "python":
            exec(compile(code, f"<{page.name}>", "exec"), vars(module))
        for arguments in commands(code):
            if kind == "bash":
                status, _, errors = cli(*arguments)
                assert status == 0, errors
            else:
                make_app().parse_args(arguments, exit_on_error=False)


@every_page
def test_commands_are_quoted_as_every_shell_needs(page):
    """zsh refuses a bare bracket or star, and cmd.exe keeps single quotes."""
    for line in re.findall(r"bandit-envs \w.*", page.read_text(encoding="utf-8")):
        command = re.sub(r'"[^"]*"', "", line.partition("`")[0].partition("#")[0])
        assert not re.search(r"=\S*[\[(*{]| '|\*\.", command), line


@every_page
def test_links(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_first_program(capsys):
    runpy.run_path(str(ROOT / "examples" / "first_program.py"))["main"](horizon=500, runs=20)
    by_hand, played = capsys.readouterr().out.splitlines()[0].split()
    assert by_hand == played


class Examples(doctest.DocTestRunner):
    def report_unexpected_exception(self, out, test, example, exc_info):
        for error in exc_info[1], exc_info[1].__cause__, exc_info[1].__context__:
            if isinstance(error, ImportError) and error.name in OPTIONAL:
                pytest.importorskip(error.name)
        super().report_unexpected_exception(out, test, example, exc_info)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_docstring_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assumed = {"gym": gym, "np": np}
    for public in PUBLIC:
        if ".sb3" in name or ".sb3" not in public:
            assumed |= public_names(public)
    runner = Examples(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    path, parser = WITH_EXAMPLES[name], doctest.DocTestParser()
    # Doctest's own finder would miss the functions that make ids, which a class decorates.
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Constant) and ">>>" in str(node.value):
            names = vars(load(name)) | assumed
            runner.run(parser.get_doctest(node.value, names, name, str(path), node.lineno - 1))
    assert runner.tries and not runner.failures


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_has_an_example(name):
    names = public_names(name).items()
    assert [x for x, value in names if callable(value) and ">>>" not in (value.__doc__ or "")] == []


def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    pytest.importorskip("stable_baselines3")
    notebook = nbformat.read(ROOT / "docs" / "tutorial.ipynb", as_version=4)
    said = """
        assert abs(run.p_0.tail(1000).median() - 0.03) < 0.005
        assert worst["ppo"].regret > max(worst["mine"].regret, worst["exp3"].regret)
        friendly = results.summary().query("env == 'Fixed means'").set_index("agent").regret
        assert friendly["ppo"] < friendly["exp3"] / 2
    """
    notebook.cells.append(nbformat.v4.new_code_cell(said))
    nbclient.execute(notebook, cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 4
    assert (tmp_path / "regret.pdf").read_bytes().startswith(b"%PDF")


def test_the_site_in_a_browser(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    pytest.importorskip("mkdocs"), pytest.importorskip("stable_baselines3")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)
        tab, fetched = browser.new_page(viewport={"width": 360, "height": 800}, offline=True), []
        tab.on("request", lambda request: fetched.append(request.url))
        for page in "reference/bandit_agents", "agents", "tutorial", "index":
            tab.goto((tmp_path / f"{page}.html").as_uri())
            assert tab.evaluate("document.documentElement.scrollWidth") <= 360
            assert tab.locator("article blockquote, .arithmatex").count() == 0
        # In the definition of regret, the sum's upper limit stands above its lower one.
        _, lower, upper = (x.bounding_box() for x in tab.locator("munderover > *").all()[:3])
        assert upper["y"] + upper["height"] < lower["y"]
        assert [url for url in fetched if not url.startswith(("file:", "data:"))] == []
