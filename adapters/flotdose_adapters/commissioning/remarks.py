"""The remarks say what a person should know about a proposal before relying on it."""

from collections.abc import Iterator

from flotdose.learning.dose_model import MIN_ROWS
from flotdose.settings.signals import CLEAN_ASH, LAB_PERIOD_S, TAILINGS_ASH, Signal
from flotdose_adapters.commissioning.plausibility import doubts
from flotdose_adapters.commissioning.ranges import rounded, usual_range
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.config import HistoryConfig
from flotdose_adapters.history.frames import in_percent
from flotdose_adapters.history.names import INPUTS
from flotdose_adapters.history.series import History, results, step_s


def remarks(config: Config, history: History | None) -> Iterator[str]:
    if history:
        yield from _on_columns(config, history, config.history)
        yield from _on_evidence(config, history)
        yield from doubts(config, history)
        for name, column in config.history.columns.items():
            if name in config.signals and config.signals[name].assay and history.timed:
                yield _on_assay(name, config.signals[name], history, config.history, column)
    else:
        yield "With no history, doses follow a common g/t recipe. Put in your own, and your pumps."
    for name, reagent in config.reagents.items():
        band = "no g/t band, since the units do not give g/t"
        if reagent.recipe_gpt:
            band = (
                f"usually {reagent.recipe_gpt:g} g/t, band {reagent.min_gpt:g}-{reagent.max_gpt:g}"
            )
        yield f"{name}: pump {reagent.min:g}-{reagent.max:g} {reagent.unit}".strip() + f"; {band}."
    if config.target and config.target.probe_split:
        yield (
            "It seeks the best split within those bands, at a typical ratio of reagent to coal "
            "prices. To see money, give your own prices and target.currency."
        )
    elif config.target and len(config.reagents) > 1 and TAILINGS_ASH in config.signals:
        yield (
            "It cannot seek the best split, as the names do not tell frother from collector. Name "
            "the doses as --outputs frother=COLUMN,collector=COLUMN."
        )
    yield "This config only advises. Confirm units, pump ranges and g/t bands before it writes."


def _on_columns(config: Config, history: History, section: HistoryConfig) -> Iterator[str]:
    used = {*section.columns.values(), section.auto}
    absent = [name for name in INPUTS if name not in section.columns]
    if 0 < len(absent) < len(INPUTS):
        unused = ", ".join(column for column in history.series if column not in used)
        fix = f" If one is among {unused}, name it: --inputs {absent[0]}=COLUMN,..."
        yield f"No column was found for {', '.join(absent)}.{fix if unused else ''}"
    entries = config.signals | config.reagents
    assumed = [
        f"{name} in {entries[name].unit}"
        for name, column in section.columns.items()
        if entries[name].unit and not history.series[column].unit
    ]
    if assumed:
        yield f"The files give no unit for these, so it assumes {', '.join(assumed)}."
    if not section.auto:
        yield "There is no `auto` column, so it assumes that every dose was manual."


def _on_evidence(config: Config, history: History) -> Iterator[str]:
    series = {name: history.series[column] for name, column in config.history.columns.items()}
    if (count := max(len(each.values) for each in series.values())) < MIN_ROWS:
        yield f"The history has only {count} rows, so these ranges and limits are rough guesses."
    if CLEAN_ASH in series and config.target:
        target, ash = config.target.clean_ash, in_percent(CLEAN_ASH, series[CLEAN_ASH])
        low, _, high = (rounded(each, 3) for each in usual_range(ash.values))
        if not low <= target <= high:
            yield f"The target of {target:g}% is outside the history's usual {low:g}-{high:g}%."


def _on_assay(
    name: str, signal: Signal, history: History, section: HistoryConfig, column: str
) -> str:
    sampling = history.sampling_times.get(section.sampled.get(name, ""))
    period_s = step_s(results(history.series[column], sampling).stamps)
    source = "a lab" if period_s > LAB_PERIOD_S else "an analyser"
    delay = f"{signal.delay_s / 60:.0f} min after sampling"
    if sampling:
        timing = f"reported about {delay}"
    elif section.stamps[name] == "sampled":
        timing = f"stamped when sampled, and taken to be reported {delay}"
    else:
        timing = "taken to be stamped when reported (history.stamps)"
    said = f"{name}: {source}, a result every {period_s / 60:.0f} min, {timing}."
    if signal.span_s:
        return f"{said} Each is a composite of {signal.span_s / 60:.0f} min."
    spot = " It assumes spot samples. Are they composites? Then give --span MINUTES (span_s)."
    return said + spot * (period_s > LAB_PERIOD_S)
