import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gearzoo.core.statistics import holm, statistic
from tests.support import class_folders, gearzoo, invoke, read, refusal
from tests.wandb_support import offline_runs


def variant(source, name, values, wrong=(), fingerprint=None, **settings):
    """A copy of a run with these figures by seed, which gets the `wrong` recordings wrong."""
    shutil.copytree(source, name, ignore=shutil.ignore_patterns("wandb"))
    summary = read(f"{name}/summary.json")
    summary["metrics"]["test/balanced_accuracy"] = statistic(values)
    summary["data"]["test_fingerprint"] = fingerprint or summary["data"]["test_fingerprint"]
    summary["data"]["holdout"] = fingerprint
    Path(name, "summary.json").write_text(json.dumps(summary))
    config = yaml.safe_load(Path(name, "config.yaml").read_text())
    config["recipe"] |= settings
    Path(name, "config.yaml").write_text(yaml.safe_dump(config))
    for path in Path(name).glob("seed-*/predictions.npz"):
        test = dict(np.load(path))
        missed = np.isin(np.unique(test["recording"], return_inverse=True)[1], wrong)
        np.savez(
            path, **test | {"probabilities": np.eye(6, dtype="f4")[(test["labels"] + missed) % 6]}
        )
    return name


def test_a_difference_is_real_only_if_it_survives_the_seeds_and_the_recordings(trained):
    runs = {
        "good": ([0.99, 1.0, 0.995], []),
        "one file": ([0.916, 0.917, 0.915], [3]),
        "scattered": ([0.9, 0.1, 0.2], range(9)),
        "poor": ([0.25, 0.26, 0.24], range(9)),
    }
    folders = [variant(trained[0], name, *figures) for name, figures in runs.items()]
    folders.append(variant(trained[0], "elsewhere", [1.0], fingerprint="other", lr=1))
    rows = json.loads(invoke("compare", *folders, "--json").stdout)
    found = [(Path(row["folder"]).name, row["rank"], row["beats_ranks"]) for row in rows]
    assert found == [
        ("good", 1, [4]),
        ("one file", 2, [4]),
        ("scattered", 3, []),
        ("poor", 4, []),
        ("elsewhere", 1, []),
    ]
    welch = stats.ttest_ind(runs["good"][0], runs["one file"][0], equal_var=False).pvalue
    assert rows[1]["p_seeds"] == pytest.approx(welch)
    assert rows[1]["p_recordings"] == pytest.approx(stats.ttest_1samp(np.eye(12)[0], 0).pvalue)
    assert "test data differ" in invoke("compare", *folders).stdout
    assert "no finished" in refusal("compare", "good/seed-0")


def test_folds_give_one_ranking_with_a_corrected_paired_test(trained):
    scores = {0.1: [0.9, 0.8, 0.95, 0.7], 0.2: [0.7, 0.61, 0.74, 0.52], 0.3: [0.92, 0.7, 0.96, 0.7]}
    for lr, folds in scores.items():
        for fold, score in enumerate(folds):
            variant(trained[0], f"runs/{lr}-{fold}", [score], fingerprint=str(fold), lr=lr)
    rows = json.loads(invoke("compare", "runs", "--json").stdout)
    overall = {row["overall"]["name"]: row["overall"] for row in rows}
    ranks = {name: (place["rank"], place["beats_ranks"]) for name, place in overall.items()}
    assert ranks["wdcnn (recipe.lr=0.1)"] == (1, [3])
    gaps = np.subtract(scores[0.1], scores[0.2])
    t = gaps.mean() / np.sqrt((1 / 4 + 1 / 3) * gaps.var(ddof=1))
    assert overall["wdcnn (recipe.lr=0.2)"]["p_against_best"] == pytest.approx(6 * stats.t.sf(t, 3))
    assert "Over 4 tests (with SIMULATED data)" in invoke("compare", "runs").stdout


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_rejects_exactly_what_the_step_down_procedure_does(p_values):
    rejected = 0
    for p in sorted(p_values):
        if p * (len(p_values) - rejected) >= 0.05:
            break
        rejected += 1
    assert sum(p < 0.05 for p in holm(p_values)) == rejected


def test_the_report_has_every_figure_and_keeps_names_as_text(tiny, trained, tmp_path):
    class_folders(tmp_path / "data", {"<script>": 3, "=1+1": 3, "$x^$": 3}, samples=9000)
    data = ["data=recordings", "data.root=data", "recipe.epochs=1", "data.stride=512", "repeats=1"]
    gearzoo("train", *data, *tiny, "output=plugin", "wandb.mode=disabled")
    invoke("train", *data, "model=subcnn", "jobs=0", "output=clustered", "wandb.mode=disabled")
    gearzoo("report", "plugin", "clustered", trained[0], "output=page/r.html", "wandb.mode=offline")
    page = Path("page/r.html").read_text()
    assert "<script" not in page
    assert "recall/&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    captions = "\n".join(re.findall("<figcaption>(.*?)<", page))
    kinds = {
        "Waveforms": 2,
        "Mean spectra": 2,
        "Loss": 3,
        "Confusion": 3,
        "t-SNE": 3,
        "Silhouette": 1,
        "Means": 2,
        "by speed": 1,
    }
    assert {kind: captions.count(kind) for kind in kinds} == kinds
    (run,) = offline_runs("page")
    assert len(list(run["path"].rglob("*.png"))) == sum(kinds.values()) - 2 * kinds["Waveforms"]

    Path("tiny.py").write_text("open('ran', 'w')")
    gearzoo("report", "plugin")
    assert not Path("ran").exists()
    assert "tiny.py:Tiny" in Path("plugin/report.html").read_text()
