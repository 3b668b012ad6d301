import re

import numpy as np

from flotdose_adapters.reports import figures


def test_thinning_keeps_peaks_and_gaps():
    y = np.random.default_rng(0).normal(size=100_001)
    y[[500, 70_000, 100_000]] = 50, np.nan, -50
    x, kept = figures.thinned(np.arange(len(y)), y)
    assert len(kept) <= 2000
    assert {500, 70_000, 100_000} <= set(x)


def test_tick_labels_that_widen_during_the_layout_are_not_cut_off():
    with figures.chart(7, row_height_in=1.5, sharex=True) as chart:
        for panel in chart.panels:
            panel.sharey(chart.panels[0])
            panel.plot([6.3, 13.4])
            panel.set_title("clean ash, %")
        chart.panels[-1].set_xlabel("hours")
    right_ends = re.findall(r'text-anchor: end" x="([\d.]+)"[^>]*>12\.5<', chart.svg)
    assert right_ends and min(map(float, right_ends)) > 22.3  # The width of "12.5".
