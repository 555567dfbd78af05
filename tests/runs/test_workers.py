import os
import time

import numpy as np

from gearzoo.runs.workers import LocalWorkers


def test_a_worker_that_holds_much_data_is_kept():
    def grow():
        os.recordings = np.ones(400_000_000, np.uint8)
        time.sleep(1.1)  # loky looks at a worker's memory once a second.
        return os.getpid()

    with LocalWorkers(1, fork=False) as workers:
        assert workers.submit(grow).result() == workers.submit(os.getpid).result()
