import numpy as np

from flotdose_adapters.reports.figures import thinned


def test_thinning_keeps_peaks_and_gaps():
    y = np.random.default_rng(0).normal(size=100_001)
    y[[500, 70_000, 100_000]] = 50, np.nan, -50
    x, kept = thinned(np.arange(len(y)), y)
    assert len(kept) <= 2000
    assert {500, 70_000, 100_000} <= set(x)
