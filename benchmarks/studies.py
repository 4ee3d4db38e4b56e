"""Tables, large studies, the suites and interruption, each measured in a process of its own.

python benchmarks/studies.py            about a minute, at a tenth of the rows
python benchmarks/studies.py --full     tables of 10^6 rounds; needs 4 GB of disk

It reads memory from the system's account of each process, and runs on Linux and macOS.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd

from bandit_agents import Results

# Each clean file, and the untidy ones that are set against it.
KINDS = ("4 digits", "European", "percent"), ("17 digits",), ("0 and 1", "TRUE")
COMMAND = [sys.executable, "-m", "bandit_agents.cli"]
PANDAS = "import sys, pandas; pandas.read_csv(sys.argv[1])"
OURS = "import sys; from bandit_envs.tables import load_table; load_table(sys.argv[1])"
# A child's peak starts from its parent's, so a small process stands between.
METER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
sys.exit(bool(status))
"""


def measure(*command: object) -> tuple[float, float, float]:
    """Return a command's seconds, CPU seconds and peak megabytes."""
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", METER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    cpu, peak = map(float, done.stdout.split())
    return time.perf_counter() - began, cpu, peak / (1e6 if sys.platform == "darwin" else 1e3)


def show(name: str, figures: tuple[float, ...], peer: tuple[float, ...] | None = None) -> None:
    ratios = "" if peer is None else "  ".join(f"{x:.2f}x" for x in np.divide(figures, peer))
    print(
        "{:46}{:7.1f} s {:7.1f} s CPU {:7,.0f} MB   {}".format(name, *figures, ratios), flush=True
    )


def write_table(path: Path, rows: int, kind: str) -> None:
    """Write the same 10,000 rows over and over."""
    draws = np.random.default_rng(0).random((10_000, 100))
    values = draws.round().astype(int) if kind in ("0 and 1", "TRUE") else draws.round(4)
    frame = pd.DataFrame(draws if kind == "17 digits" else values).add_prefix("arm ")
    if kind == "percent":
        frame = frame.map("{:.2%}".format)
    elif kind == "TRUE":
        frame = frame.map(["FALSE", "TRUE"].__getitem__)
    if kind == "European":
        # Each copy of the rows gets a year of its own, as time must run forward.
        hours = pd.date_range("2001-01-01", periods=len(frame), freq="30min", name="Datum")
        frame.index = hours.strftime("YEAR-%m-%d %H:%M")
        text, title = frame.to_csv(sep=";", decimal=",", lineterminator="\r\n"), "\ufeffTitel\r\n"
    else:
        text, title = frame.to_csv(index=False), ""
    header, _, body = text.partition("\n")
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines([title, header, "\n"])
        file.writelines(body.replace("YEAR", str(1901 + i)) for i in range(rows // len(frame)))


def tables(folder: Path, rows: int) -> None:
    print(f"A table of {rows:,} rounds by 100 arms; ratios are to pandas on the clean file")
    path = folder / "table.csv"
    for clean, *others in KINDS:
        for kind in clean, *others:
            write_table(path, rows, kind)
            if kind == clean:
                show(f"  pandas, {kind}", peer := measure(sys.executable, "-c", PANDAS, path))
            show(f"  load_table, {kind}", measure(sys.executable, "-c", OURS, path), peer)


def million(folder: Path) -> None:
    study, out = folder / "million.toml", folder / "million"
    study.write_text(
        'runs = 250000\nagents = ["exp3", "exp3-ix"]\n'
        '[[env]]\nid = "AdaptiveGreedyAdversary-v0"\nset = { arms = 10 }\n'
        "sweep = { horizon = [50, 100] }\n"
    )
    show("A study of 10^6 runs", measure(*COMMAND, "run", study, "--out", out))
    show("  its report", measure(*COMMAND, "report", out))
    print(f"  its folder: {sum(path.stat().st_size for path in out.rglob('*')) / 1e6:,.0f} MB")


def suites(folder: Path) -> None:
    for name in "arms-v1", "convex-v1":
        show(f"The {name} suite", measure(*COMMAND, "run", name, "--out", folder / name))
        show("  its report", measure(*COMMAND, "report", folder / name))


def kills(folder: Path) -> None:
    study, calm, out = folder / "kills.toml", folder / "calm", folder / "killed"
    study.write_text(
        'runs = 4000\nagents = ["exp3", { name = "exp3-ix", tune = { eta = [0.01, 0.1] } }]\n'
        '[[env]]\nid = "StochasticBandit-v0"\nsweep = { horizon = [1000, 10000, 100000] }\n'
    )
    show("A study, undisturbed", measure(*COMMAND, "run", study, "--out", calm))

    def pieces(store: Path) -> int:
        return len(list(store.glob("_pieces/*/*.parquet")))

    command, killed = [*COMMAND, "run", str(study), "--out", str(out)], 0
    for moment in sorted(random.sample(range(1, pieces(calm) * 4 // 5), 10)):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        moment = max(moment, pieces(out) + 1)
        while pieces(out) < moment and process.poll() is None:
            time.sleep(0.01)
        time.sleep(random.uniform(0, 0.1))
        process.kill()
        killed += process.wait() < 0
    show(f"  resumed, after {killed} kills left {pieces(out)} pieces", measure(*command))
    one, other = Results.load(calm), Results.load(out)
    print(f"  exactly equal: {one.runs.equals(other.runs) and one.curves.equals(other.curves)}")


def main(*parts: str, full: bool = False) -> None:
    """Run some of tables, million, suites and kills. Only --full runs kills by default."""
    with tempfile.TemporaryDirectory() as name:
        for part in parts or ["tables", "million", "suites", *["kills"] * full]:
            if part == "tables":
                tables(Path(name), 10**6 if full else 10**5)
            else:
                {"million": million, "suites": suites, "kills": kills}[part](Path(name))


if __name__ == "__main__":
    cyclopts.run(main)
