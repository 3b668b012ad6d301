"""The business case and the plan of a trial are shown as text, as JSON, or on a page."""

import json
import math
from collections.abc import Iterator, Sequence

from flotdose.settings.signals import FEED_ASH, TAILINGS_ASH
from flotdose_adapters.benefit.case import UPGRADES, Case, Figures, Range
from flotdose_adapters.benefit.plan import Planned
from flotdose_adapters.reports import page
from flotdose_adapters.times import iso, local
from flotdose_adapters.translation import label, term, tr

OFF_TARGET = 0.1
"""A mean this many points from the target is worth a remark."""

Line = tuple[str, str, str]
"""A figure's name, its middle and its range."""


def case_json(case: Case) -> str:
    def plain(figures: Figures) -> dict[str, object]:
        return {
            name: each and {key: float(f"{end:.4g}") for key, end in each._asdict().items()}
            for name, each in figures.items()
        }

    document = case._asdict() | {
        "upgrades": {name: plain(figures) for name, figures in case.upgrades.items()},
        "start": iso(case.start),
        "end": iso(case.end),
    }
    del document["figures"]
    return json.dumps(plain(case.figures) | document, indent=2, ensure_ascii=False)


def case_text(case: Case) -> str:
    lines = [f"  {name}: {middle} ({ends})" for name, middle, ends in _lines(case)]
    parts = [_verdict(case), "\n".join(lines), *_upgrades(case), *_basis(case), _next_step()]
    return "\n\n".join(parts)


def case_page(name: str, case: Case) -> str:
    return page.render(
        "benefit.html",
        name=name,
        verdict=_verdict(case),
        case=case,
        curves=list(_curves(case)),
        lines=list(_lines(case)),
        upgrades=list(_upgrades(case)),
        basis=list(_basis(case)),
        next_step=_next_step(),
    )


def plan_json(shifts: Sequence[Planned], needed: int | None, seed: int) -> str:
    listed = [each._asdict() | {"start": iso(each.start), "end": iso(each.end)} for each in shifts]
    return json.dumps({"pairs_needed": needed, "seed": seed, "shifts": listed}, indent=2)


def plan_text(shifts: Sequence[Planned], needed: int | None, seed: int) -> str:
    modes = {"auto": term("auto"), "manual": tr("manual")}
    lines = [
        f"{pair:4}  {local(start, '%Y-%m-%d %H:%M')}–{local(end, '%H:%M')}  {modes[mode]}"
        for pair, start, end, mode in shifts
    ]
    length = tr(
        "This plant needs about {pairs} pairs of shifts, to prove that ash is closer to target in "
        "auto. You may stop once the report has proved it. Yield usually takes more.",
        pairs=needed,
    )
    rules = tr(
        "Keep one grade and one target within each pair. If the plant stands, skip that whole "
        "pair and add one at the end. The order was drawn by lot, with --seed {seed}. "
        "To see what is proved so far, run: flotdose report CONFIG --since {first}",
        seed=seed,
        first=local(shifts[0].start, "%Y-%m-%d"),
    )
    return "\n\n".join([*[length] * bool(needed), "\n".join(lines), rules])


def _verdict(case: Case) -> str:
    rise, gain, money = map(case.figures.get, ("target_rise", "yield_points", "money_per_year"))
    assert rise and gain
    if (money or gain).middle <= 0:
        return tr("No gain is claimed: on this history, auto would not earn more than manual.")
    if money:
        told = tr(
            "Dosing in auto would earn about {middle} {currency} a year (range: {ends}).",
            currency=case.currency,
            **_told(money),
        )
    else:
        told = tr(
            "Dosing in auto would add about {middle} points of yield (range: {ends}).",
            **_told(gain),
        )
    why = tr(
        "Ash would be steadier, so its target could rise from {now:.2f}% to {then:.2f}%, without "
        "putting a greater share of the coal over the limit of {limit:.2f}%.",
        now=case.target,
        then=case.target + rise.middle,
        limit=case.limit,
    )
    return " ".join([told, why, *[tr("It may also gain nothing.")] * ((money or gain).low <= 0)])


def _lines(case: Case) -> Iterator[Line]:
    names = {
        "ash_sd_manual": tr("Standard deviation of true ash by hand, points"),
        "ash_sd_auto": tr("Standard deviation of true ash in auto, points"),
        "target_rise": tr("Rise of the target, points"),
        "yield_points": tr("More yield, points"),
        "clean_coal_t_per_year": tr("More clean coal, t a year"),
        "money_per_year": tr("Value less extra reagent, {currency} a year", currency=case.currency),
    }
    for key, name in names.items():
        if figure := case.figures[key]:
            yield name, _told(figure)["middle"], _told(figure)["ends"]


def _upgrades(case: Case) -> Iterator[str]:
    if not case.upgrades:
        yield tr("The plant has an analyser already, so a faster lab would add little.")
    for name, figures in case.upgrades.items():
        minutes = {"period": UPGRADES[name].period_s / 60, "late": UPGRADES[name].late_s / 60}
        what = tr("An ash analyser with a result every {period:g} min", **minutes)
        if minutes["late"]:
            what = tr("A lab result every {period:g} min, {late:g} min after sampling,", **minutes)
        gain, money = figures["yield_points"], figures["money_per_year"]
        assert gain
        yield tr(
            "{what} would add about {middle} {unit} (range: {ends}).",
            what=what,
            unit=tr("{currency} a year", currency=case.currency)
            if money
            else tr("points of yield"),
            **_told(money or gain),
        )


def _basis(case: Case) -> Iterator[str]:
    yield tr(
        "This is a simulation of the service on this plant's history from {start} to {end}, at "
        "{hours} running hours a year. Nothing is claimed for a better split of frother and "
        "collector, which only probing on the plant can show. The cost of equipment is not "
        "deducted.",
        start=local(case.start, "%Y-%m-%d"),
        end=local(case.end, "%Y-%m-%d"),
        hours=f"{round(case.hours_per_year, -1):,.0f}",
    )
    if abs(case.manual_mean_ash - case.target) > OFF_TARGET:
        yield tr(
            "By hand, ash averaged {mean:.2f}%, and not the target of {target:.2f}%. What closing "
            "that gap would gain or cost is not counted.",
            mean=case.manual_mean_ash,
            target=case.target,
        )
    for name in (name for name in (FEED_ASH, TAILINGS_ASH) if name in case.assumed):
        yield tr(
            "The history has no {name}, so the ranges allow for usual values.",
            name=label(name).lower(),
        )
    if "grade" in case.assumed:
        yield tr(
            "The history shows no change of target. If it made several grades, the gain is "
            "overstated: add clean_ash_target to it."
        )
    if not case.feed_t_per_year:
        yield tr("Tonnes and money need the feed's flow and concentration, in known units.")
    elif not case.figures["money_per_year"]:
        yield tr(
            "No money is shown. It needs target.currency, the clean coal's price, and each "
            "reagent's price_per_kg in a known unit of dose."
        )


def _next_step() -> str:
    return tr(
        "To prove it, run shifts in auto and in manual in pairs. "
        "flotdose benefit CONFIG --plan gives the schedule."
    )


def _curves(case: Case) -> Iterator[tuple[str, str, float]]:
    """Normal curves as SVG points, in a box of 600 by 120, and the limit's place in that box."""
    manual, auto, rise = map(case.figures.get, ("ash_sd_manual", "ash_sd_auto", "target_rise"))
    assert manual and auto and rise
    reach = max(3 * manual.middle, 1.2 * (case.limit - case.target))
    limit = 300 * (1 + (case.limit - case.target) / reach)
    for name, mean, sd in (("manual", 0, manual.middle), ("auto", rise.middle, auto.middle)):
        height = 110 * min(manual.middle, auto.middle) / sd
        scores = {x: (reach * (x / 300 - 1) - mean) / sd for x in range(0, 601, 3)}
        points = (f"{x},{120 - height * math.exp(-z * z / 2):.1f}" for x, z in scores.items())
        yield name, " ".join(["0,120", *points, "600,120"]), limit


def _told(figure: Range) -> dict[str, str]:
    low, middle, high = map(_rounded, figure)
    return {"middle": middle, "ends": tr("{low} to {high}", low=low, high=high)}


def _rounded(number: float) -> str:
    """Two significant digits are all that an estimate has."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 10 else f"{rounded:.{1 + (abs(rounded) < 1)}f}"
