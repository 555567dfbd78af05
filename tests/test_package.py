import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gearzoo
from tests.support import QUICK, TINY_PLUGIN, invoke, read, refusal
from tests.support import gearzoo as run

ROOT = Path(__file__).parents[1]


def test_help_imports_no_heavy_library():
    imports = run("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "train" in imports.stdout
    assert "torch" not in imports.stderr


def test_every_public_name_resolves():
    assert all(callable(getattr(gearzoo, name)) for name in gearzoo.__all__)
    assert not [name for name in gearzoo.__all__ if ">>>" not in getattr(gearzoo, name).__doc__]


def test_list_describes_models_and_their_options():
    models = {entry["name"]: entry for entry in json.loads(invoke("list", "--json").stdout)}
    assert set(models) == set(gearzoo.list_models())
    assert models["eca_cn"]["parameters"] > models["cn_gelu"]["parameters"]
    assert all(set(entry["options"]) == set(entry["meanings"]) for entry in models.values())
    assert "Energies" in models["eca_cn"]["source"]
    assert "recipe.batch_size" in invoke("list", "models", "subcnn").stdout
    assert "data.sample_rate" in invoke("list", "data", "recordings").stdout
    assert "eca_cn_phm2009" in invoke("list", "experiments").stdout


def test_a_duplicate_name_is_an_error():
    Path("clash.py").write_text(TINY_PLUGIN.replace('"tiny"', '"eca_cn"'))
    assert "already taken" in refusal("train", *QUICK, "plugins=[clash.py]")


def test_installed_from_git_it_trains_a_named_experiment_with_an_installed_plugin(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for name in ("gearzoo", "configs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    Path("plugin").mkdir()
    Path("plugin/their_models.py").write_text(TINY_PLUGIN)
    Path("plugin/pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "their_models"\nversion = "1"\n'
        '[project.entry-points."gearzoo.plugins"]\ntiny = "their_models"\n'
        '[tool.hatch.build]\ninclude = ["*.py"]\n'
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, "-t", site, f"git+{source.as_uri()}", "./plugin"], check=True)
    shutil.rmtree(source)
    listed = run("list", "experiments", "--json", PYTHONPATH=str(site))
    assert json.loads(listed.stdout)[0]["file"].startswith(str(site))
    run("train", "eca_cn_phm2009", *QUICK, "model=tiny", "output=out", PYTHONPATH=str(site))
    assert read("out/summary.json")["model"] == "tiny"


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=os.path.basename)
def test_notebook_runs(path):
    notebook = NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()
    assert "accuracy" in str([cell.get("outputs") for cell in notebook.cells])


def test_the_docs_tables_are_those_of_the_committed_results():
    rendered = runpy.run_path(str(ROOT / "scripts/results.py"))["rendered"]
    pages = [path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")]
    assert any("<!-- table" in page for page in pages)
    assert [rendered(page) for page in pages] == pages
    headline = re.findall(r"(\d\d\.\d\d) \|$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert len(headline) > 5
    results, speed = ((ROOT / "docs" / page).read_text() for page in ("results.md", "speed.md"))
    assert not [figure for figure in headline if not re.search(rf"\| {figure}\b", results)]
    ratios = re.findall(r"([\d.]+) times as fast", (ROOT / "README.md").read_text())
    assert ratios
    assert not [ratio for ratio in ratios if f"| {float(ratio)} |" not in speed]
