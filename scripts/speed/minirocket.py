"""aeon's MiniRocket classifier on all cores. It needs only aeon, so it can have its own Python.

Usage: python minirocket.py PREPARED.npz
"""

import json
import os
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier


def main(prepared: str) -> None:
    arrays = np.load(prepared)
    views = np.lib.stride_tricks.sliding_window_view(arrays["signal"][0], int(arrays["window"]))

    def split(name: str) -> tuple[np.ndarray, np.ndarray]:
        windows = views[arrays[name][:, 0]][:, None]
        return (windows - windows.mean(-1, keepdims=True)) / arrays["level"], arrays[name][:, 2]

    (windows, labels), (held_out, truth) = split("train"), split("test")
    cores = os.cpu_count()
    # Numba compiles on first use, which is not counted.
    MiniRocketClassifier(n_jobs=cores).fit(windows[::200], labels[::200]).predict(held_out[:9])
    start = time.perf_counter()
    model = MiniRocketClassifier(n_jobs=cores, random_state=0).fit(windows, labels)
    fitted = time.perf_counter()
    accuracy = float(np.mean(model.predict(held_out) == truth))
    times = {"fit": fitted - start, "predict": time.perf_counter() - fitted}
    print(json.dumps(times | {"accuracy": accuracy}))


if __name__ == "__main__":
    main(sys.argv[1])
