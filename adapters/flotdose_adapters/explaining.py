"""Doses and models are explained here in plain words, for the log, `status` and the dashboard."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flotdose.control.decision import Decision
from flotdose.control.explanation import DoseParts, explain
from flotdose.intake.feed import FeedState
from flotdose.learning.response.model import ResponseModel
from flotdose.settings.schema import Settings
from flotdose.settings.signals import CLEAN_ASH, FEED_ASH, FEED_METERS, TAILINGS_ASH
from flotdose.settings.units import clean_tph
from flotdose.strategies.ash.incremental import incremental_ash
from flotdose.strategies.base import Proof
from flotdose.value import Estimate, estimate_yield
from flotdose_adapters.translation import label, term, tr
from flotdose_adapters.wording import words

TEN_PERCENT = math.log(1.1)
"""The models are in logarithms, and people think in per cent."""
SETTLED_LAGS = 3
"""After this many, a first-order lag has made 95% of its change."""
LEAST_POINTS = 0.005
"""A smaller effect on ash would read as 0.00."""


class Explained(NamedTuple):
    """One dose as people see it. The parts add up to the dose even though all are rounded."""

    dose: float
    parts: dict[str, float]
    heading: float
    decimals: int
    words: str


class Yield(NamedTuple):
    """The yield of clean coal now, worked out as the shift report does."""

    pct: float | None = None
    assumed_feed_ash: float | None = None
    """None where the feed's ash is measured, or the clean coal weighed."""
    range_pct: tuple[float, float] | None = None
    """Only where feed ash is assumed."""
    incremental_ash: Estimate | None = None


def yield_of(decision: Decision) -> Yield:
    view, target = decision.view, decision.settings.target
    if view.feed is FeedState.STOPPED or not (view.usable and target):
        return Yield()
    values = {name: value for name, value in view.values.items() if name not in view.lost}
    feed, clean, tailings = (values.get(n, math.nan) for n in (FEED_ASH, CLEAN_ASH, TAILINGS_ASH))
    clean -= (decision.advice.figures or {}).get("analyser_bias", 0)
    # The belt lags the feed, so the ashes are the better guide to one moment.
    solids_tph = view.settled and math.isnan(feed + clean + tailings) and view.solids_tph
    weighed = clean_tph(values, decision.settings.signals) / (solids_tph or math.nan)
    fraction = estimate_yield(feed, clean, tailings, weighed, target.typical_feed_ash)
    if math.isnan(fraction.best):
        return Yield()
    ash = incremental_ash(decision.models.response, fraction, clean, tailings)
    best, low, high = (100 * each for each in fraction)
    return (
        Yield(best, target.typical_feed_ash, (low, high), ash)
        if low < high
        else Yield(best, None, None, ash)
    )


def incremental(ash: Estimate) -> str:
    return tr(
        "Flotation's incremental ash is about {best:.0f}% ({low:.0f}–{high:.0f}%). If the "
        "dense-medium circuit's is above that range, the plant would yield more with a higher "
        "target here and a lower density there. If it is below, the reverse holds.",
        **ash._asdict(),
    )


def explained(decision: Decision) -> dict[str, Explained]:
    reagents = decision.settings.reagents
    return {
        name: _explained(name, parts, reagents[name].unit, decision.limits.get(name))
        for name, parts in explain(decision).items()
    }


def decimals_for(size: float) -> int:
    """Three significant digits, which is more than a dosing pump holds."""
    return min(6, max(0, 2 - math.floor(math.log10(size)))) if size > 0 else 0


def _explained(name: str, exact: DoseParts, unit: str, limit: str | None) -> Explained:
    terms = exact._asdict()
    heading = terms.pop("heading")
    total = math.fsum(terms.values())
    decimals = decimals_for(max(total, exact.baseline))
    dose, heading = round(total, decimals) + 0.0, round(heading, decimals) + 0.0
    parts = _rounded_to_sum(terms, dose, decimals)
    held, blend = parts.pop("held"), parts.pop("blend")
    if held:
        said = tr(
            "{reagent} {dose} {unit} is held at the last g/t, as there is no advice.",
            reagent=label(name),
            dose=f"{dose:.{decimals}f}",
            unit=unit,
        )
        return Explained(dose, {"held": held}, heading, decimals, said)
    parts |= {"blend": blend} if blend else {}
    moves = {
        part: f"{'−' if value < 0 else '+'} {abs(value):.{decimals}f}"
        for part, value in parts.items()
    }
    said = tr(
        "{reagent} {dose} {unit} = {baseline} baseline {feed} feed {feedback} ash feedback "
        "{split} split {limit} limit",
        **moves | {"baseline": f"{parts['baseline']:.{decimals}f}"},
        reagent=label(name),
        dose=f"{dose:.{decimals}f}",
        unit=unit,
    )
    if blend:
        said = tr("{sum} {blend} blending in", sum=said, blend=moves["blend"])
    if limit:
        said = tr("{sum} ({limit})", sum=said, limit=term(limit))
    if heading == dose:
        said = tr("{sum}. It is steady.", sum=said)
    else:
        said = tr("{sum}. It is heading for {dose}.", sum=said, dose=f"{heading:.{decimals}f}")
    return Explained(dose, parts, heading, decimals, said)


def _rounded_to_sum(parts: Mapping[str, float], total: float, decimals: int) -> dict[str, float]:
    """This is the method of largest remainders."""
    scale = 10**decimals
    units = {name: round(value * scale) for name, value in parts.items()}
    short = round(total * scale) - sum(units.values())
    worst = sorted(parts, key=lambda name: short * (units[name] - parts[name] * scale))
    for name in worst[: abs(short)]:
        units[name] += 1 if short > 0 else -1
    return {name: count / scale for name, count in units.items()}


def outlook(decision: Decision) -> list[str]:
    """What the controller expects of the ash, and the yield."""
    ash, figures = decision.advice.predicted_ash, decision.advice.figures or {}
    sentences = []
    if ash is not None and (model := decision.models.response):
        minutes = max(1, model.clean.timing.dead_s / 60)
        sentences.append(
            tr(
                "Clean ash is expected to be {ash:.2f}% in {minutes:.0f} min.",
                ash=ash,
                minutes=minutes,
            )
        )
    if {"soft_ash", "soft_ash_sd"} <= figures.keys():
        ash, sd = figures["soft_ash"], figures["soft_ash_sd"]
        sentences.append(tr("The soft sensor reads {ash:.2f} ± {sd:.2f}% ash.", ash=ash, sd=sd))
    for name, hours in decision.tanks.items():
        if hours is not None:
            sentences.append(
                tr(
                    "{reagent}: its tank will last for about {hours:.0f} h of pumping.",
                    reagent=label(name),
                    hours=hours,
                )
            )
    share, _, spread, _ = yield_of(decision)
    if spread:
        low, high = spread
        sentences.append(
            tr("The yield is {low:.0f}–{high:.0f}%, as feed ash is not known.", low=low, high=high)
        )
    elif share is not None:
        sentences.append(tr("The yield is {share:.1f}%.", share=share))
    return sentences


def learnt(decision: Decision) -> list[str]:
    models = decision.models
    if models.dose_model_serves(decision.settings):
        sentences = [tr("It has not learnt how ash responds to the doses.")]
        if models.dose:
            inputs = tr(", ").join(map(term, models.dose.inputs))
            sentences.append(tr("It knows how the operators dose, given {inputs}.", inputs=inputs))
    else:
        assert models.response
        sentences = [*_of_doses(models.response), *_of_feed(models.response, decision.settings)]
    if models.soft.clean:
        count = len(models.soft.indicators)
        sentences.append(tr("Its soft sensor infers the ash from {count} indicators.", count=count))
    if abs(bias := (decision.advice.figures or {}).get("analyser_bias", 0)) >= LEAST_POINTS:
        sentences.append(
            tr("The analyser reads {points:+.2f} points against the lab.", points=bias)
        )
    if search := decision.advice.search:
        sentences.append(proved(search.proof))
    return sentences


def on_the_target(decision: Decision) -> list[str]:
    """Advice for people, which moves nothing."""
    return [incremental(ash)] if (ash := yield_of(decision).incremental_ash) else []


def searching(decision: Decision) -> list[str]:
    """Whether the search for the split is at work, where the config asks for it."""
    if not (search := decision.advice.search):
        return []
    if not search.resting:
        return [tr("The search for the best split is probing.")]
    return [tr("The search for the best split rests, as {cause}.", cause=words(search.resting))]


def proved(proof: Proof | None) -> str:
    if not proof:
        return tr("The search for the split has not been audited yet, so no gain is proved.")
    audits, gain, margin = proof
    figures = tr(
        "Audits of the split so far: {audits}. Against the operators' split, it gave {gain:+.2f} ± "
        "{margin:.2f} points of yield, net of reagents.",
        audits=audits,
        gain=gain,
        margin=margin,
    )
    if abs(gain) <= margin:
        return tr("{figures} That proves neither a gain nor a loss.", figures=figures)
    if gain > 0:
        return tr("{figures} That proves a gain, with 95% confidence.", figures=figures)
    return tr("{figures} That proves a loss, with 95% confidence.", figures=figures)


def _of_doses(model: ResponseModel) -> Iterator[str]:
    points = TEN_PERCENT * model.gain
    yield tr(
        "10% more of each reagent raises clean ash by {points:.2f} ± {error:.2f} points.",
        points=points,
        error=max(0.01, points * model.gain_error),
    )
    if model.tailings:
        points = TEN_PERCENT * model.tailings_gain
        yield tr("It moves tailings ash by {points:+.1f} points.", points=points)
    dead_s, lag_s, *_ = model.clean.timing
    yield tr(
        "Ash begins to answer a dose after {first:.0f} min, and has settled after {last:.0f} min.",
        first=dead_s / 60,
        last=(dead_s + SETTLED_LAGS * lag_s) / 60,
    )


def _of_feed(model: ResponseModel, settings: Settings) -> Iterator[str]:
    """An input that is not a feed meter is moved by its usual spread."""
    inputs = zip(
        model.inputs,
        model.clean.slopes,
        model.envelope.x_scale if model.envelope else (),
        strict=True,
    )
    for name, slope, spread in inputs:
        step = float(f"{spread:.1g}")
        points = slope * (TEN_PERCENT if name in FEED_METERS else step)
        more = "10%" if name in FEED_METERS else f"{step:g} {settings.signals[name].unit}".strip()
        if abs(points) >= LEAST_POINTS:
            yield tr(
                "{input} up by {more} moves clean ash by {points:+.2f} points, at the same g/t.",
                input=label(name),
                more=more,
                points=points,
            )
