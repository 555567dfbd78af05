import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from gearzoo import UserError, create_data
from gearzoo.data import download, opening
from gearzoo.data.cache import cached
from gearzoo.data.sets import phm2009, two_stage
from gearzoo.data.simulator import two_stage_matrix
from tests.support import invoke, phm_folder, phm_text, read, refusal, serving


def phm(root, **options):
    return create_data("phm2009", root=str(root), **{"speeds": [30], "window": 256} | options)


def test_every_phm_layout_gives_the_same_data(tmp_path):
    layouts = ("zip", "text", "folder")
    for layout in layouts:
        phm_folder(tmp_path / layout / "release/expanded", layout)
    zipped, text, foldered = (phm(layout).describe() for layout in layouts)
    assert zipped == text == foldered
    assert zipped["classes"][:2] == ["healthy", "24T chipped"]


def test_spur_gears_any_load_and_the_tachometer(tmp_path):
    data = phm(
        phm_folder(tmp_path, gear="spur", loads=["High"]), gear="spur", loads=["high"], channels=[2]
    )
    assert data.spec.num_classes == 8
    assert set(np.unique(data.corpus.samples)) == {0, 5}


def test_text_is_parsed_once_and_a_change_is_noticed(tmp_path, monkeypatch):
    before = phm(phm_folder(tmp_path, "text")).describe()
    parsed, read_signal = [], opening.read_signal
    monkeypatch.setattr(
        opening, "read_signal", lambda path, _: parsed.append(path) or read_signal(path)
    )
    assert isinstance(phm(tmp_path, channels=[1]).corpus.samples, np.memmap)
    assert not parsed
    path = tmp_path / "helical 2/helical 2_30hz_Low_1.txt"
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_bytes(phm_text(2, 99, 1500))
    os.utime(path, ns=times)
    assert phm(tmp_path).describe()["fingerprint"] != before["fingerprint"]
    assert parsed == [path]


def test_the_cache_survives_a_kill_and_is_filled_once_by_rivals(tmp_path):
    fill = "lambda folder: ((folder / 'half').touch(), os.kill(os.getpid(), 9))"
    imports = "import os; from gearzoo.data.cache import cached"
    code = f"{imports}; cached('t', [], {str(tmp_path)!r}, {fill})"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    fills = []

    def fill(folder):
        fills.append(folder)
        (folder / "whole").touch()

    with ThreadPoolExecutor(4) as pool:
        (entry,) = set(pool.map(lambda _: cached("t", [], str(tmp_path), fill), range(4)))
    assert ([path.name for path in entry.glob("[!.]*")], len(fills)) == (["whole"], 1)


@pytest.mark.parametrize("experiment", ["eca_cn_phm2009", "subcnn_two_stage"])
def test_missing_data_names_the_download_option(experiment):
    assert "data.download=true" in refusal("train", experiment, "data.root=empty")


def test_download_fetches_only_what_is_needed_and_checks_it(tmp_path, monkeypatch):
    remote = phm_folder(tmp_path / "remote", speeds=[30, 40])
    sums = {path.stem: phm2009.text_checksum(path) for path in remote.rglob("*.zip")}
    assert set(sums) <= set(phm2009.checksums())
    with serving(partial(SimpleHTTPRequestHandler, directory=remote)) as url:
        with pytest.raises(UserError, match="checksum"):
            phm("local", download=True, mirror=url).describe()
        assert not list(Path("local").rglob("*.zip"))
        monkeypatch.setattr(phm2009, "checksums", lambda: sums)
        assert phm("local", download=True, mirror=url).describe() == phm(remote).describe()
        assert len(list(Path("local").rglob("*.zip"))) == 12
        with pytest.raises(UserError, match="404"):
            phm("local", download=True, mirror=url, speeds=[50]).describe()


def test_two_stage_editions_agree_download_and_train(tmp_path, monkeypatch):
    matrix = two_stage_matrix().round(4)
    savemat("served.mat", {"AccTimeDomain": matrix})
    np.savetxt("Gearbox.csv", matrix, "%.4f", ",")
    monkeypatch.setattr(two_stage, "GIT_BLOB_SHA1", two_stage.git_blob_sha1(Path("served.mat")))
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        data = create_data("two_stage", root="mat", download=True, mirror=f"{url}/served.mat")
        assert data.describe() == create_data("two_stage", root="Gearbox.csv").describe()
    test = data.windows["test"]
    assert np.bincount(data.labels(test)).tolist() == [21] * 9
    assert sum(map(len, data.windows.values())) == 936
    windows, labels = next(iter(data.test_dataloader()))
    np.testing.assert_allclose(windows[0, 0], matrix[:, test.recording[0]], atol=1e-6)
    assert labels[0] == test.recording[0] // 104
    quick = ["repeats=1", "recipe.epochs=2", "wandb.mode=disabled"]
    invoke("train", "subcnn_two_stage", "data.root=mat", "jobs=0", "output=out", *quick)
    assert read("out/seed-0/result.json")["diagnostics"]["clusters"] >= 2


def test_simulated_data_is_seeded_and_its_level_says_nothing():
    data = create_data("simulated")
    assert data.describe() != create_data("simulated", simulation_seed=1).describe()
    assert data.describe() == create_data("simulated").describe()
    levels = np.log([row.signal[:2].std(1) for row in data.table])
    labels = [row.label for row in data.table]
    assert cross_val_score(KNeighborsClassifier(3), levels, labels, cv=3).mean() < 0.3


def test_a_download_is_tried_again(tmp_path, monkeypatch):
    answers = [(503, b""), (202, b""), (200, b"whole")]

    class Flaky(SimpleHTTPRequestHandler):
        def do_GET(self):
            status, content = answers.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

    monkeypatch.setattr(download, "_RETRY_SECONDS", (0, 0))
    with serving(Flaky) as url:
        download.fetch(url, tmp_path / "file", lambda path: path.read_bytes() == b"whole")
    assert (tmp_path / "file").read_bytes() == b"whole"
