import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flotdose.control.explanation import DoseParts
from flotdose_adapters import explaining
from flotdose_adapters.translation import speaking
from tests.control.rig import Rig

DECISION = Rig().in_auto().decisions[-1]


def explained(parts):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            explaining, "explain", lambda _: {"frother": DoseParts(*parts[:5], 0, 0, parts[5])}
        )
        return explaining.explained(DECISION)["frother"]


def test_a_dose_in_words():
    parts = 100.2, 8.4, 5.4, -1.3, -0.004, 116.1
    assert explained(parts).words == (
        "Frother 113 mL/min = 100 baseline + 9 feed + 5 ash feedback − 1 split + 0 limit. "
        "It is heading for 116."
    )
    with speaking("zh"):
        assert explained(parts).words.startswith("起泡剂 113 mL/min = 基准量 100 + 9（入料修正）")
    assert explained((0.5, -0.5, 0, 0, 0, 0)).words.startswith("Frother 0.000 mL/min = 0.500 ")


@given(st.floats(1e-3, 1e5), st.lists(st.floats(-0.25, 1), min_size=4, max_size=4))
def test_the_numbers_that_people_read_add_up(baseline, shares):
    exact = [baseline, *(baseline * share for share in shares)]
    shown = explained([*exact, baseline])
    (
        dose,
        *parts,
    ) = (
        float(number.replace("− ", "-").replace(" ", ""))
        for number in re.findall(r"(?:[+−] )?\d+\.?\d*", shown.words)[:6]
    )
    assert sum(parts) == pytest.approx(dose, abs=1e-9) and parts == list(shown.parts.values())
    assert parts == pytest.approx(exact, abs=10**-shown.decimals)


def test_the_soft_sensor_and_the_yield_are_told_where_they_are_known():
    ashes = DECISION.view._replace(values={"clean_ash": 10, "tailings_ash": 70}, lost={})
    assumed = "The yield is 58–92%, as feed ash is not known."
    assert explaining.outlook(DECISION._replace(view=ashes)) == [assumed]
    assert explaining.outlook(DECISION._replace(view=ashes._replace(lost={"clean_ash": ""}))) == []
    figures = {"soft_ash": 10.456, "soft_ash_sd": 0.123}
    measured = ashes._replace(values={**ashes.values, "feed_ash": 27.24})
    known = DECISION._replace(view=measured, advice=DECISION.advice._replace(figures=figures))
    assert explaining.outlook(known) == [
        "The soft sensor reads 10.46 ± 0.12% ash.",
        "The yield is 71.3%.",
    ]
