"""Learn gains for many builds of one converter, in worker processes.

Results, and errors with their partial runs, come back by pickling.
"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
from paper import Q, R, converter

import control_gpi as gpi


def learn_gain(seed):
    """Draw the inductor, the capacitor and the load within 20% of their ratings."""
    factors = np.random.default_rng(seed).uniform(0.8, 1.2, 3)
    return gpi.lqr_gpi(converter(*factors * [200e-6, 200e-6, 25]), Q, R)


if __name__ == "__main__":
    with ProcessPoolExecutor(2) as pool:
        results = list(pool.map(learn_gain, range(200), chunksize=20))
    gains = np.array([result.K for result in results])
    print("mean gain:", gains.mean(axis=0), "standard deviation:", gains.std(axis=0))
    excess = gpi.compare(results, converter()).excess_cost
    print(f"On the rated converter, the worst gain costs {excess.max():.2%} extra.")
