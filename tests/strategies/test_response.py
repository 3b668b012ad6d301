import numpy as np
import pytest

from flotdose.intake.readings import Frame, Reading
from flotdose.intake.samples import Dating
from flotdose.intake.view import digest
from flotdose.intake.window import Window
from flotdose.learning.response.identification import ResponseModel, optimise
from flotdose.learning.series import Smoother
from flotdose.learning.soft.model import SoftModel
from flotdose.reasons import Why
from flotdose.settings.signals import Signal
from flotdose.strategies.ash.kalman import Dynamics
from tests.strategies.bank import START, TARGET, USUAL, Bank, Loop, make_settings


def learn(frames, incumbent=None, extra=(), role=None):
    settings = make_settings(("clean_ash", "tailings_ash", *extra))
    signals = settings.signals | dict.fromkeys(extra, Signal(role=role))
    settings = settings.model_copy(update={"signals": signals})
    window = Window(settings.columns, 20160)
    rows, results = digest(frames, settings)
    for row in rows:
        window.add(row)
    window.samples.extend(results)
    return optimise(window.record(), settings, incumbent)


def response_min(timing, dating=Dating.LIVE_UNDATED):
    return (timing.dead_s + timing.lag_s + timing.offsets_s[dating]) / 60


@pytest.mark.parametrize("dead_min", [3, 20, 40])
def test_finds_the_plant_though_operators_dosed_in_reaction_to_ash(dead_min):
    model = learn(Bank(dead_min=dead_min).operated(72)).model
    assert model.gain == pytest.approx(3, rel=0.15)
    assert model.tailings_gain == pytest.approx(12, rel=0.2)
    assert model.clean.slopes == pytest.approx((0, -3), abs=0.6)
    assert response_min(model.clean.timing) == pytest.approx(dead_min + 4, abs=3)
    assert model.clean.noise.variance**0.5 == pytest.approx(0.15, rel=0.5)
    assert ResponseModel.model_validate_json(model.model_dump_json()) == model


def test_feed_and_doses_may_have_different_dead_times():
    timing = learn(Bank(dead_min=10, feed_dead_min=30).operated(72)).model.clean.timing
    assert (timing.dead_s / 60, timing.feed_dead_s / 60) == pytest.approx((10, 30), abs=4)


@pytest.mark.parametrize(("timed", "late_min"), [(True, 0), (False, 45)])
def test_a_labs_lateness_is_no_part_of_the_dead_time(timed, late_min):
    model = learn(Bank(period_min=60, late_min=45, timed=timed).operated(240)).model
    timing = model.clean.timing
    assert (timing.dead_s + timing.lag_s) / 60 == pytest.approx(18, abs=6)
    assert response_min(timing, Dating(timed)) == pytest.approx(18 + late_min, abs=6)
    assert model.gain == pytest.approx(3, rel=0.25)


def test_each_ash_has_its_own_lag():
    model = learn(Bank(tank_min=45).operated(96)).model
    assert model.clean.timing.lag_s / 60 == pytest.approx(49, abs=12)
    assert response_min(model.tailings.timing) == pytest.approx(18, abs=3)
    assert model.gain == pytest.approx(3, rel=0.2)


def test_a_gain_of_the_wrong_sign_refutes_even_a_known_model():
    incumbent = learn(Bank().operated(48)).model
    for known in (None, incumbent):
        outcome = learn(Bank(gain=-3).operated(48, reaction=0), known)
        assert outcome.model is None
        assert outcome.refutation.reason.code is Why.GAIN_NEGATIVE
        assert outcome.refutation.negative == ("frother", "collector")


def test_a_model_that_predicts_worse_than_the_last_result_is_dropped():
    incumbent = learn(Bank(gain=7).operated(48)).model
    outcome = learn(Bank(gain=0, flow_slope=0).operated(48, whim=0.15, reaction=0), incumbent)
    assert outcome.model is None
    assert outcome.refutation.reason == Why.WORSE_THAN_LAST_RESULT()


def test_doses_that_never_moved_show_no_gain():
    outcome = learn(Bank().operated(48, whim=0))
    assert outcome.model is None
    assert outcome.reason == Why.DOSES_TOO_STILL()


@pytest.mark.parametrize("hours", [0, 1, 3])
def test_a_short_history_gives_a_reason_and_no_model(hours):
    outcome = learn(Bank().operated(hours))
    assert outcome.model is None
    assert outcome.reason


def test_stops_outliers_and_a_frozen_meter_do_not_spoil_the_fit():
    bank, frames = Bank(), []
    for _ in range(6):
        frames += bank.operated(9)
        bank.overrides = {"clean_ash": Reading(bank.ash + 2.5, bank.now + 60)}
        frames.append(bank.advance())
        bank.overrides = {}
        frames += bank.operated(2)
        bank.throughput, bank.ash = 0.0, 8.5
        frames += bank.operated(1, whim=0)
        bank.throughput = 1.0
    for frame in frames[-600:-200]:
        frame.readings["feed_concentration"] = Reading(80.0, frame.time)
    model = learn(frames).model
    assert model.gain == pytest.approx(3, rel=0.15)
    assert model.clean.noise.variance**0.5 < 0.19


def test_a_site_input_that_is_constant_absent_or_once_wild_does_no_harm():
    frames, random = Bank().operated(48), np.random.default_rng(0)
    for i, frame in enumerate(frames):
        frame.readings["air"] = Reading(9999 if i == 1000 else random.normal(50), frame.time)
        frame.readings["depth"] = Reading(0.3, frame.time)
    model = learn(frames, extra=("air", "depth", "ph"), role="upstream").model
    assert model.inputs[2:] == ("air", "depth")
    assert model.clean.slopes == pytest.approx((0, -3, 0, 0), abs=0.6)
    assert model.gain == pytest.approx(3, rel=0.15)


class BankWithSignals(Bank):
    """A camera sees the froth some minutes before it is sampled. The pH acts as the coal does."""

    CAMERA = tuple(f"camera_{n}" for n in range(16))
    ph = 0.0

    def advance(self):
        self.coal -= self.ph
        self.ph = 0.99 * self.ph + self.random.gauss(0, 0.04)
        self.coal += self.ph
        frame = super().advance()
        dose, _, load, flow = self._past[-1 - self.camera_min]
        froth = self.gain * (dose - load) + self.flow_slope * flow + self.coal
        seen = {name: self.random.gauss(froth, self.blur) for name in self.CAMERA}
        seen |= {"ph": 7 + self.ph, "level": self.random.gauss(50, 1)}
        return frame._replace(
            readings=frame.readings | {n: Reading(v, frame.time) for n, v in seen.items()}
        )


@pytest.mark.parametrize("blur", [0.1, 1.0])
@pytest.mark.parametrize("camera_min", [1, 8])
@pytest.mark.parametrize("lab", [{}, {"period_min": 60, "late_min": 45, "timed": True}])
def test_of_inputs_of_unknown_role_only_a_helpful_upstream_one_is_used(lab, camera_min, blur):
    bank = BankWithSignals(camera_min=camera_min, blur=blur, **lab)
    outcome = learn(bank.operated(300 if lab else 72), extra=(*bank.CAMERA, "ph", "level"))
    assert outcome.model.inputs[2:] == ("ph",)
    assert outcome.left_out.keys() == {*bank.CAMERA, "level"}
    assert outcome.model.gain * (1 + outcome.model.gain_error) == pytest.approx(3, rel=0.25)


@pytest.mark.parametrize("hours", [72, 3])
def test_naming_a_downstream_signal_does_no_harm(hours):
    errors = []
    for extra in ((), BankWithSignals.CAMERA):
        bank = BankWithSignals(camera_min=3, blur=0.3, period_min=60, late_min=45, timed=True)
        loop = Loop(bank, bank.operated(hours), make_settings(("clean_ash", *extra)))
        loop.run(2880)
        errors.append(loop.rms(2880))
    assert errors[1] == pytest.approx(errors[0], rel=0.01)


def test_the_law_takes_the_gain_at_least_a_standard_error_high():
    outcome = learn(Bank().operated(24))
    fitted, error = outcome.figures["fitted_gain"], outcome.figures["gain_error"]
    assert outcome.model.gain == pytest.approx(fitted, rel=1e-3)
    in_use = sum(Dynamics(outcome.model, SoftModel(), make_settings()).gains)
    assert fitted + error <= in_use < 1.2 * fitted
    assert error > 0.03 * fitted


def test_a_window_without_dose_movement_keeps_the_gain_and_updates_the_feed_forward():
    incumbent = learn(Bank().operated(72)).model
    outcome = learn(Bank(flow_slope=-1.0).operated(72, whim=0), incumbent)
    assert outcome.model.gain == pytest.approx(incumbent.gain, rel=1e-3)
    assert outcome.model.clean.timing == incumbent.clean.timing
    assert outcome.model.clean.slopes[1] == pytest.approx(-1, abs=0.6)


@pytest.mark.parametrize(("later_gain", "expected"), [(3, 3), (7, 7)])
def test_a_new_gain_is_taken_only_if_it_holds_on_later_rows(later_gain, expected):
    incumbent = learn(Bank().operated(72)).model
    bank = Bank(gain=7)
    frames = bank.operated(84)
    bank.gain = later_gain
    outcome = learn(frames + bank.operated(14), incumbent)
    assert outcome.model.gain == pytest.approx(expected, rel=0.15)


def test_the_gain_does_not_decay_once_the_operators_rows_have_left_the_window():
    bank, settings = Bank(), make_settings()
    learning = settings.learning.model_copy(update={"window_rows": 2880})
    loop = Loop(bank, bank.operated(48), settings.model_copy(update={"learning": learning}))
    loop.run(6 * 1440)
    assert loop.lockstep.controller.learner.models.response.gain == pytest.approx(3, rel=0.2)


def test_the_smoother_is_a_first_order_lag_however_long_the_record():
    values = np.random.default_rng(0).normal(size=5000)
    expected, kept = [values[0]], np.exp(-1 / 2)
    for value in values[1:]:
        expected.append(kept * expected[-1] + (1 - kept) * value)
    assert Smoother(60.0 * np.arange(5000), 120)(values)[50:] == pytest.approx(expected[50:])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("row_h", [1, 2])
def test_peoples_answer_to_ash_within_a_long_row_is_no_gain(row_h, seed):
    """The doses have no effect here. They rise with the ash of their own row."""
    random, ash, frames = np.random.default_rng(seed), 0.0, []
    for time in START + 3600.0 * row_h * np.arange(400):
        ash = 0.7 * ash + random.normal(0, 0.3)
        values = {"feed_concentration": 80, "feed_flow": 600} | USUAL
        values = {name: usual * random.lognormal(0, 0.03) for name, usual in values.items()}
        values |= {name: values[name] * np.exp(0.1 * ash) for name in USUAL}
        values["clean_ash"] = random.normal(TARGET + ash, 0.1)
        frames.append(Frame(time, {name: Reading(v, time) for name, v in values.items()}))
    outcome = learn(frames)
    assert outcome.model is None and outcome.figures["results"] > 300
