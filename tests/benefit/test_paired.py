import math
import re

import jinja2
import numpy as np
import pytest
from scipy import stats

from flotdose_adapters.benefit import paired
from flotdose_adapters.benefit.paired import Shift, pairs_needed, prove
from flotdose_adapters.reports import page
from tests.benefit.shifts import CLAIMS, START, claims, ever_claims, shifts


def in_turn(modes, grades=None, hours=8):
    auto = {"A": True, "M": False, "-": None}
    return [
        Shift(START + 3600 * hours * i, (grades or " " * len(modes))[i], auto[mode], {"place": i})
        for i, mode in enumerate(modes)
    ]


@pytest.mark.parametrize(
    ("trial", "places"),
    [
        (in_turn("AMMAAM"), [(0, 1), (3, 2), (4, 5)]),
        (in_turn("MMMAAA"), [(3, 2)]),
        (in_turn("A-M"), [(0, 2)]),
        (in_turn("A---M"), []),
        (in_turn("AMMA", "xyxy"), [(0, 2), (3, 1)]),
        (in_turn("AM", "xy"), []),
    ],
)
def test_only_neighbours_of_one_grade_are_paired(trial, places):
    assert [(a.measures["place"], m.measures["place"]) for a, m in paired.paired(trial)] == places


def test_without_autocorrelation_it_is_students_paired_test(monkeypatch):
    monkeypatch.setattr(paired, "MOST_CORRELATION", 0)
    auto, manual = [5.0, 1, 6, 2, 7, 1, 5, 2], [1.0, 1, 2, 1, 2, 0, 1, 2]
    values = np.c_[auto, manual].ravel()
    trial = [
        shift._replace(measures={"x": value})
        for shift, value in zip(in_turn("AM" * 8, hours=24), values, strict=True)
    ]
    low, high = stats.ttest_rel(auto, manual).confidence_interval(1 - paired.LEVEL)
    found = prove(trial, ["x"]).claims["x"]
    assert (found.difference, found.margin) == pytest.approx(((low + high) / 2, (high - low) / 2))


def test_false_claims_are_rare_though_the_report_is_read_after_every_pair(monkeypatch):
    trials = [shifts(seed, 20) for seed in range(100)]
    assert sum(map(ever_claims, trials)) <= 6
    monkeypatch.setattr(paired, "LEVEL", 0.05)
    assert sum(map(ever_claims, trials)) > 6


def test_autocorrelated_differences_widen_the_interval(monkeypatch):
    trials = [shifts(seed, 30, varying=2) for seed in range(200)]
    assert sum(map(claims, trials)) <= 12
    monkeypatch.setattr(paired, "MOST_CORRELATION", 0)
    assert sum(map(claims, trials)) > 24


def test_the_pairs_that_are_asked_for_prove_a_true_difference():
    pairs = pairs_needed(0.6, math.sqrt(2 * (1 - 0.7)))
    found = [prove(shifts(seed, pairs, gain=0.6), CLAIMS).claims["ash"] for seed in range(200)]
    assert 0.7 <= np.mean([each.is_proved for each in found]) <= 0.9
    assert np.mean([each.difference for each in found]) == pytest.approx(0.6, abs=0.03)
    assert pairs_needed(0, 1) is None and pairs_needed(1, 0) == paired.LEAST_PAIRS


def shown(trial, monkeypatch):
    host = '{% extends "page.html" %}{% block content %}{% include "proof.html" %}{% endblock %}'
    loaders = [jinja2.DictLoader({"host": host}), jinja2.PackageLoader(page.__package__, "")]
    monkeypatch.setattr(jinja2, "PackageLoader", lambda *_: jinja2.ChoiceLoader(loaders))
    return " ".join(re.sub("<[^>]*>", " ", page.render("host", proof=prove(trial, CLAIMS))).split())


@pytest.mark.parametrize(
    ("trial", "words"),
    [
        (shifts(0, 20, gain=3), r"ash Proved: higher in auto, by [23]\.\d\d ± 0\.\d\d"),
        (shifts(0, 20, gain=-3), "yield Proved: lower in auto"),
        (shifts(0, 2, gain=9), "Pairs so far: 2. More needed: at least 4"),
        (shifts(0, 8, gain=0.7), r"Pairs so far: 8. More needed: \d+\."),
        (shifts(0, 150), "too small for a trial"),
        (shifts(0, 20, gain=3, a_day=2, randomised=False), "always had the same time of day"),
        (in_turn("AAAA"), "Nothing to compare"),
    ],
)
def test_the_words(trial, words, monkeypatch):
    assert re.search(words, shown(trial, monkeypatch))


def test_a_shift_without_a_figure_costs_only_that_figure_its_pair():
    trial = shifts(0, 10)
    trial[0].measures["ash"] = math.nan
    del trial[2].measures["ash"]
    proof = prove(reversed(trial), CLAIMS)
    assert [each.pairs for each in proof.claims.values()] == [8, 10]


def test_a_stuck_instrument_proves_nothing():
    assert not claims([each._replace(measures={"ash": 1.0 * each.auto}) for each in shifts(0, 20)])
