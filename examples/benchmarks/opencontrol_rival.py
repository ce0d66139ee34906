"""Time OpenControl's off-policy learner. speed.py runs this in its environment.

It reads a problem as JSON, and prints the gain and the seconds that it took.
"""

import json
import sys
import tempfile
import time

import numpy as np
from OpenControl import ADP_control

job = json.load(sys.stdin)
A, B, Q, R = (np.array(job[key]) for key in "ABQR")
(n, m), T = B.shape, job["T"]
frequencies = np.random.default_rng(0).uniform(0.05, 5, (m, 20)) / T
intervals = 2 * (n * (n + 1) // 2 + n * m)

with tempfile.TemporaryDirectory() as folder:
    system = ADP_control.LTI(A, B)
    # A span of zero skips the simulation that it would run after learning.
    system.setSimulationParam(
        max_step=job["dt"], t_sim=(0, 0), x0=np.ones(n), sample_time=job["dt"]
    )
    learner = ADP_control.LTIController(system, log_dir=folder)
    learner.setPolicyParam(
        Q=Q,
        R=R,
        data_eval=T,
        num_data=intervals,
        explore_noise=lambda t: job["amplitude"] * np.sin(frequencies * t).sum(axis=1),
    )
    start = time.perf_counter()
    K, _ = learner.offPolicy(stop_thres=job["stop"], viz=False)
    print(json.dumps({"seconds": time.perf_counter() - start, "K": K.tolist()}))
