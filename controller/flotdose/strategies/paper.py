"""The `paper` strategy doses as the operators would have. It has no ash target."""

from pydantic import JsonValue

from flotdose.alarms import Alarm, Condition
from flotdose.learning.dose_model import MIN_ROWS
from flotdose.reasons import Why
from flotdose.strategies.base import Advice, Basis, Situation


class PaperStrategy:
    """The strategy that advises what the dose model predicts."""

    def advise(self, situation: Situation) -> Advice:
        model, view = situation.models.dose, situation.view
        if model is None:
            return Advice(None, Basis.DOSE_MODEL, Why.NO_DOSE_MODEL(rows=MIN_ROWS))
        prediction = model.predict(view.values, view.now)
        culprit = prediction.culprit
        return Advice(
            prediction.doses,
            Basis.DOSE_MODEL,
            Why.IMITATING(),
            figures={"t2": prediction.t2, "spe": prediction.spe},
            conditions=[Condition(Alarm.OUTSIDE_MODEL, "", culprit)] if culprit else (),
            drifted=model.drifted,
        )

    def save(self) -> JsonValue:
        return None

    def restore(self, saved: JsonValue, absent_s: float, *, clock_set: bool) -> None:
        """It keeps nothing between steps."""
