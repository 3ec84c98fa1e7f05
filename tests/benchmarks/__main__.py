"""Runs every speed target beside its peer: python -m tests.benchmarks [WORD ...]

Words pick the rows whose names hold them. R's peers are found through `Rscript` on the PATH.
The exit status is 1 if values disagree or a target is missed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

# This process imports little, since a child's peak memory is counted from its parent's size.
ROOT = Path(__file__).parents[2]
SIDES = [sys.executable, "-P", "-m", "tests.benchmarks.sides"]


class Row(NamedTuple):
    name: str
    workload: str
    ours: str
    #: The peer's package, and its side: a function of sides.py, or "R:" and a job of peers.R.
    peer: str
    side: str
    target: float | None
    #: The largest gap allowed, for all values or for each; a function gets the peer's values.
    tolerance: object
    peer_workload: str | None = None


def of_range(share):
    return lambda values: share * np.ptp(values)


RF, SUBSETS = "randomForestSRC", "our_subsets"
ROWS = [
    # Two forests grown apart: their curves are held to a tenth of the range of all of them.
    Row(
        "Partial dependence, small",
        "small",
        "our_dependence",
        RF,
        "R:dependence",
        30,
        of_range(0.1),
    ),
    Row(
        "Partial dependence, boosted",
        "boosted",
        "our_dependence",
        "woodelf",
        "woodelf_dependence",
        20,
        1e-4,
    ),
    Row(
        "Partial dependence, deep",
        "deep",
        "our_dependence",
        "sklearn",
        "sklearn_dependence",
        25,
        1e-6,
    ),
    Row("VIMP, small", "small", "our_vimp", RF, "R:vimp", 5, [12, 4]),
    Row("VIMP of 78 pairs, small", "small", "our_pairs", RF, "R:pairs", 60, 9),
    Row("Minimal depth and matrix, small", "small", "our_depth", RF, "R:depth", 100, 0.08),
    Row("SHAP, 506 rows, small", "small", "our_shap", "shap", "shap_shap", 20, 1e-6),
    Row("SHAP, 10,000 rows, boosted", "boosted", "our_shap", "shap", "shap_shap", 8, 1e-4),
    Row("SHAP, 506 rows, small", "small", "our_shap", "shapiq", "shapiq_shap", 10, 1e-6),
    *(
        Row(f"SHAP{title}, boosted", "boosted", ours, peer, side, target, 1e-4)
        for title, ours, peer, side, target in [
            (", 10,000 rows", "our_shap", "xgboost", "xgboost_contributions", 10),
            (" interactions, 1,000 rows", "our_interactions", "xgboost", "xgboost_interactions", 4),
            (" against 100 rows, 1,000 rows", "our_background", "shap", "shap_background", 5),
        ]
    ),
    Row("4,096 Gaussian subsets", "gaussian", SUBSETS, "MuMIn", "R:subsets", 100, 1e-6),
    Row("4,096 Gaussian subsets", "gaussian", SUBSETS, "leaps", "R:leaps", 1, 1e-6),
    Row(
        "2^20 Gaussian subsets against 2^12",
        "gaussian20",
        SUBSETS,
        "MuMIn",
        "R:subsets",
        4,
        None,
        "gaussian",
    ),
    Row("4,096 logistic subsets", "logistic", SUBSETS, "MuMIn", "R:subsets", 60, 1e-6),
    Row(
        "GAM, 100,000 rows, against gam", "additive", "our_gam", "mgcv", "R:gam", 10, of_range(0.01)
    ),
    Row(
        "GAM, 100,000 rows, against bam",
        "additive",
        "our_gam",
        "mgcv",
        "R:bam",
        2,
        of_range(0.01),
    ),
    *(
        Row(
            f"GAM with nb, te and 200 sites, against {peer}",
            "sites",
            "our_site_gam",
            "mgcv",
            f"R:site_{peer}",
            target,
            of_range(0.01),
        )
        for peer, target in [("gam", 10), ("bam", 1)]
    ),
    # Five Monte Carlo errors of JAGS's run, for posterior sds of 4.4 and 0.22.
    Row(
        "Robust regression, 1,000 effective draws",
        "sat",
        "our_robust",
        "rjags",
        "R:robust",
        40,
        [0.25, 0.0125],
    ),
    *(
        Row(
            f"Growing, {title}", workload, "our_growing", peer, side, target, lambda own: 0.01 * own
        )
        for title, workload, peer, side, target in [
            ("medium", "medium", "sklearn", "sklearn_growing", 7),
            ("medium", "medium", "ydf", "ydf_growing", 5),
            ("medium", "medium", "ranger", "R:ranger", None),
            ("two classes", "medium2", "sklearn", "sklearn_growing", 5),
            ("five classes", "medium5", "sklearn", "sklearn_growing", 5),
            ("100,000 rows", "long", "sklearn", "sklearn_growing", 5),
        ]
    ),
    Row(
        "Survival trees, medium", "timed", "our_survival", "comprisk", "comprisk_survival", 5, 0.01
    ),
    Row("Survival trees, medium", "timed", "our_survival", RF, "R:survival", 25, 0.01),
    Row(
        "tuning_curve, credit",
        "credit",
        "our_tuning_curve",
        "0.1.0",
        "0.1.0:our_tuning_curve",
        5,
        1e-6,
    ),
]
WHOLE = {"Whole forest analysis, first run": 1, "Whole forest analysis, warm": 4}


#: By workload: how many times as fast as the release `explainer report` should be.
REPORTS = {"iris": 2, "credit": 3, "medium": 4, "long": 4, "million": 2}
RELEASE = "4680384"
_YDF_REPORT = """
import sys, pandas, ydf
frame = pandas.read_csv(sys.argv[1])
ydf.RandomForestLearner("y").train(frame, verbose=0).analyze(frame).to_file(sys.argv[2])
"""


def run(command, **environment):
    """Run a command to its end, and return its seconds and its peak memory in MB."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            command,
            cwd=ROOT,
            stdout=log,
            stderr=log,
            env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        )
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = status
        if status:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read().decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


@cache
def is_installed(package, side):
    if side.startswith("0.1.0:"):
        return True
    if not side.startswith("R:"):
        return find_spec(package) is not None
    command = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


@cache
def data_file(folder, workload):
    run([*SIDES, "prepare", workload, folder])
    return Path(folder) / f"{workload}.csv"


@cache
def measure(side, workload, folder):
    data_file(folder, workload)
    if side.startswith("R:"):
        command = ["Rscript", Path(__file__).with_name("peers.R"), side[2:]]
    else:
        command = [*SIDES, side.removeprefix("0.1.0:")]
    _, memory = run(
        [*command, workload, folder], **(released(folder) if side.startswith("0.1.0:") else {})
    )
    outcome = json.loads((Path(folder) / "outcome.json").read_text())
    return outcome["seconds"], memory, np.array(outcome["values"])


@cache
def released(folder):
    """The environment in which the first release is imported in place of this code."""
    place = Path(folder) / "release"
    run(["git", "archive", f"--output={place}.zip", RELEASE, "explainer_core", "plugins"])
    shutil.unpack_archive(f"{place}.zip", place)
    return {"PYTHONPATH": os.pathsep.join(map(str, [place, place / "plugins", ROOT]))}


def show(name, ours, peer_name, peer, target, agreement):
    ratio = peer[0] / ours[0] if peer else None
    met = ratio is None or target is None or ratio >= target
    cells = [
        name,
        f"{ours[0]:.3g}",
        f"{ours[1]:.0f}",
        peer_name,
        *(
            (f"{peer[0]:.3g}", f"{peer[1]:.0f}", f"{ratio:,.{0 if ratio >= 10 else 1}f}×")
            if peer
            else ("skipped", "", "")
        ),
        (f"{target}×" if target else "") + ("" if met else " MISSED"),
        agreement,
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return met and "DIFFER" not in agreement


def compare(row, folder):
    ours, peer, agreement = measure(row.ours, row.workload, folder), None, ""
    if is_installed(row.peer, row.side):
        peer = measure(row.side, row.peer_workload or row.workload, folder)
    if peer and row.tolerance is not None:
        gaps = abs(ours[2] - peer[2])
        allowed = row.tolerance(peer[2]) if callable(row.tolerance) else row.tolerance
        agreement = f"{gaps.max():.2g}" + ("" if np.all(gaps <= allowed) else " DIFFER")
    return show(row.name, ours, row.peer, peer, row.target, agreement)


def whole_analysis(folder):
    """The standard report, with curves and pairs for all 13 features, against R's five steps."""
    features = data_file(folder, "small").read_text().partition(",y\n")[0]
    options = ["n_trees=1000", "max_features=5", "min_samples_split=6"]
    options += [f"{method}.features={features}" for method in ("partial_dependence", "vimp_pairs")]
    command = [sys.executable, "-m", "explainer_core", "report", data_file(folder, "small")]
    command += ["--target", "y", "--out", f"{folder}/report.html"]
    command += [word for option in options for word in ("-o", option)]
    peer = None
    if is_installed(RF, "R:"):
        jobs = ("grow", "dependence", "vimp", "pairs", "depth")
        steps = [measure(f"R:{job}", "small", folder) for job in jobs]
        peer = sum(step[0] for step in steps), max(step[1] for step in steps)
    empty = {"NUMBA_CACHE_DIR": f"{folder}/kernels", "XDG_CACHE_HOME": f"{folder}/cache"}
    return [show(name, run(command, **empty), RF, peer, goal, "") for name, goal in WHOLE.items()]


def reports(workload, folder):
    """The command from start to end, taking turns with the release. Each side's best run counts."""
    table, page = data_file(folder, workload), f"{folder}/report.html"
    command = [
        sys.executable,
        "-P",
        "-m",
        "explainer_core",
        "report",
        table,
        "--target",
        "y",
        "--out",
        page,
    ]
    sides = {}, released(folder)
    turns = [
        [run(command, **side) for side in sides] for _ in range(4 if workload == "iris" else 2)
    ]
    ours, theirs = map(min, zip(*turns, strict=True))
    met = [show(f"Report, {workload}", ours, "0.1.0", theirs, REPORTS[workload], "")]
    if workload == "iris" and find_spec("ydf"):
        peer = min(run([sys.executable, "-c", _YDF_REPORT, table, page]) for _ in range(3))
        met.append(show("Report, iris", ours, "ydf", peer, 1, ""))
    if workload == "credit":
        ours, theirs = (
            run(
                command, NUMBA_CACHE_DIR=f"{folder}/k{at}", XDG_CACHE_HOME=f"{folder}/c{at}", **side
            )
            for at, side in enumerate(sides)
        )
        met.append(show("Report, credit, first run", ours, "0.1.0", theirs, 1.5, ""))
    return [*met, workload != "million" or ours[1] <= theirs[1]]


def main(words):
    def wanted(name):
        return not words or any(word.lower() in name.lower() for word in words)

    print("| Job | Ours, s | MB | Peer | Peer, s | MB | Ratio | Target | Largest gap |")
    print("| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as folder:
        met = [compare(row, folder) for row in ROWS if wanted(row.name)]
        met += whole_analysis(folder) if any(map(wanted, WHOLE)) else []
        met += [
            one for name in REPORTS if wanted(f"Report, {name}") for one in reports(name, folder)
        ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
