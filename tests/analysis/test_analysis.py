import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gearzoo.analysis.compare import holm
from gearzoo.training.statistics import statistic
from tests.support import class_folders, gearzoo, invoke, read, refusal
from tests.wandb_support import offline_runs


def variant(source, name, values, fingerprint=None):
    """A copy of a run with other test figures."""
    shutil.copytree(source, name, ignore=shutil.ignore_patterns("wandb"))
    summary = read(f"{name}/summary.json")
    summary["metrics"]["test/balanced_accuracy"] = statistic(values)
    summary["data"]["test_fingerprint"] = fingerprint or summary["data"]["test_fingerprint"]
    Path(name, "summary.json").write_text(json.dumps(summary))
    return name


def test_compare_ranks_and_tests_only_within_the_same_test_data(trained):
    figures = {"poor": [0.5, 0.52, 0.51], "good": [0.9, 0.92, 0.91], "close": [0.88, 0.93, 0.9]}
    folders = [variant(trained[0], name, values) for name, values in figures.items()]
    folders.append(variant(trained[0], "elsewhere", [1.0], "other"))
    rows = json.loads(invoke("compare", *folders, "--json").stdout)
    found = [(Path(row["folder"]).name, row["rank"], row["beats_ranks"]) for row in rows]
    assert found == [("good", 1, [3]), ("close", 2, [3]), ("poor", 3, []), ("elsewhere", 1, [])]
    welch = stats.ttest_ind(figures["good"], figures["poor"], equal_var=False).pvalue
    assert rows[2]["p_against_best"] == pytest.approx(3 * welch)
    assert "test data differ" in invoke("compare", *folders).stdout
    assert "no finished" in refusal("compare", "good/seed-0")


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
    gearzoo("train", *data, "model=subcnn", "output=clustered", "wandb.mode=disabled")
    gearzoo("report", "plugin", "clustered", trained[0], "output=page/r.html", "wandb.mode=offline")
    page = Path("page/r.html").read_text()
    assert "<script" not in page
    assert "recall/&lt;script&gt;" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    captions = "\n".join(re.findall("<figcaption>(.*?)<", page))
    kinds = {
        "Waveforms": 2,
        "Loss": 3,
        "Confusion": 3,
        "t-SNE": 3,
        "Silhouette": 1,
        "Means": 2,
        "by speed": 1,
    }
    assert {kind: captions.count(kind) for kind in kinds} == kinds
    (run,) = offline_runs("page")
    assert len(list(run["path"].rglob("*.png"))) == sum(kinds.values()) - kinds["Waveforms"]

    Path("tiny.py").write_text("open('ran', 'w')")
    gearzoo("report", "plugin")
    assert not Path("ran").exists()
    assert "tiny.py:Tiny" in Path("plugin/report.html").read_text()
