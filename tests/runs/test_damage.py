"""Nobody's file is replaced, and damage is noticed and mended."""

import json
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import gearzoo as api
from tests.support import QUICK, command, invoke, read, refusal

AGAIN = ["train", "run/config.yaml", "output=run", "jobs=0", "wandb.mode=disabled"]
SWEEP = "method: grid\nparameters: {recipe.lr: {values: [0.1]}}"


@pytest.fixture
def run(trained):
    return Path(shutil.copytree(trained[0], "run", ignore=shutil.ignore_patterns("wandb")))


def zero_a_block(path):
    content = path.read_bytes()
    middle = len(content) // 2
    path.write_bytes(content[:middle] + bytes(min(4096, middle)) + content[middle + 4096 :])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("out/model.ckpt", ["evaluate", "run", "output=out/model.ckpt"]),
        ("out/notes.json", ["evaluate", "run", "output=out/notes.json"]),
        ("out/report.html", ["report", "run", "output=out"]),
        ("out/model.onnx", ["export", "run", "out/model.onnx"]),
        ("out/files.csv", ["train", *QUICK, "output=out"]),
        ("run/files.csv", AGAIN),
        ("out/trials.csv", ["sweep", "sweep.yaml", *QUICK, "output=out"]),
        ("out/journal.log", ["sweep", "sweep.yaml", *QUICK, "output=out"]),
    ],
)
def test_a_users_file_is_never_replaced(run, name, arguments):
    Path("sweep.yaml").write_text(SWEEP)
    Path("out").mkdir()
    Path(name).write_text('{"data": "mine"}')
    assert Path(name).name in refusal(*arguments)
    assert Path(name).read_text() == '{"data": "mine"}'


def test_an_earlier_output_is_replaced_and_only_our_partial_files_are_deleted(run):
    for name in (".thesis.partial.docx", ".0123456789ab.partial.json"):
        (run / name).touch()
    for snr in (0, 10):
        invoke("evaluate", run, f"snr=[{snr}]", "output=scores.json")
    invoke(*AGAIN)
    assert read("scores.json")["results"][1]["snr_db"] == 10
    assert [path.name for path in run.glob(".*partial*")] == [".thesis.partial.docx"]


def test_a_checkpoint_with_a_zeroed_block_does_not_load(run):
    zero_a_block(run / "model.ckpt")
    with pytest.raises(api.UserError, match="is damaged"):
        api.load_model(run)


def test_damaged_files_are_made_again_and_the_results_stay(run):
    before, model = read(run / "summary.json"), (run / "model.ckpt").read_bytes()
    best = run / f"seed-{before['best_seed']}"
    other, third = (path for path in run.glob("seed-*") if path != best)
    (best / "best.ckpt").write_bytes(model[:5000])
    (other / "last.ckpt").write_bytes(model[:5000])
    zero_a_block(other / "result.json")
    zero_a_block(third / "predictions.npz")
    assert "is damaged" in refusal("report", run)
    invoke(*AGAIN)
    assert (run / "model.ckpt").read_bytes() == (best / "best.ckpt").read_bytes() == model
    assert read(run / "summary.json")["metrics"] == before["metrics"]


def test_old_seeds_keep_the_versions_that_trained_them(run):
    for path in run.glob("seed-*/result.json"):
        path.write_text(json.dumps({k: v for k, v in read(path).items() if k != "versions"}))
    summary = read(run / "summary.json")
    today, summary["versions"]["torch"] = summary["versions"]["torch"], "1.0"
    (run / "summary.json").write_text(json.dumps(summary))
    invoke(*AGAIN, "repeats=4")
    assert read(run / "summary.json")["versions"]["torch"] == f"1.0, {today}"
    assert read(run / "seed-0/result.json")["versions"]["torch"] == "1.0"


def test_a_full_disk_and_an_unwritable_place_get_a_message():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = command("train", *QUICK, "model=wdcnn", "repeats=1", "output=out")
    result = subprocess.run(arguments, preexec_fn=limit_files, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "The disk is full" in result.stdout
    Path("file").touch()
    assert "Cannot write to" in refusal("train", *QUICK, "output=file/out")
