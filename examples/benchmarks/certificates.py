"""Look for false certificates in bound reports, on random runs and the collection."""

from collections import Counter

import numpy as np

import control_gpi as gpi
from tests.support.certificates import (
    audit_random_runs,
    audit_report,
    count_false_claims,
    create_collection_run,
)
from tests.support.plants import read_collection_index


def print_random_runs(iterate_count=12_000):
    for name, is_digital, seed in ("continuous", False, 0), ("digital", True, 100_000):
        counts, ratio = audit_random_runs(iterate_count, is_digital, seed)
        print(
            f"{name}: {count_false_claims(counts)} false claims in {dict(counts)}; "
            f"error_bound is a median of {ratio:.3g} times the error"
        )


def print_collection():
    totals = Counter()
    for row in read_collection_index():
        if row["expect"] == "solve":
            run = create_collection_run(row["name"])
            report = gpi.bound_report(run.result)
            totals["plants"] += 1
            totals["false claims"] += count_false_claims(audit_report(run, report)[0])
            totals["last certified"] += int(report.certified_stable[-1])
            totals["last bounded"] += int(report.error_bound[-1] < np.inf)
    print(f"collection: {dict(totals)}")


if __name__ == "__main__":
    print_random_runs()
    print_collection()
