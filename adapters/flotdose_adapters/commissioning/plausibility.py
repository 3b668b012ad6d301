"""A proposal is checked against what any flotation bank needs, and what any is given."""

from collections.abc import Iterator

from flotdose.errors import InputError
from flotdose.settings.signals import CLEAN_ASH, FEED_METERS, Reagent
from flotdose_adapters.commissioning.ranges import WITHOUT_HISTORY
from flotdose_adapters.config.schema import Config
from flotdose_adapters.history.series import History

ANY_GPT = (1, 5_000)  # for a reagent of which we know nothing
ODD, IMPOSSIBLE = 2, 10  # how many times beyond the common band a dose is


def check_workable(config: Config, history: History) -> None:
    columns = config.history.columns
    if config.control.strategy == "target" and CLEAN_ASH not in columns:
        unused = ", ".join(name for name in history.series if name not in columns.values())
        inputs = [f"{name}={columns[name]}" for name in config.signals if name in columns]
        inputs.append(f"{CLEAN_ASH}=COLUMN")
        naming = f"If it is among {unused}, name it: --inputs '{','.join(inputs)}'. Otherwise add"
        raise InputError(
            f"The history has no column for the clean ash, which the target strategy learns from. "
            f"{naming if unused else 'Add'} the lab's file, or give --strategy paper."
        )
    for cause in _far_doses(config, IMPOSSIBLE):
        raise InputError(cause)


def doubts(config: Config, history: History) -> Iterator[str]:
    yield from (f"Warning: {cause}" for cause in _far_doses(config, ODD))
    columns = config.history.columns
    if CLEAN_ASH in columns and history.timed:
        ash = history.series[columns[CLEAN_ASH]].times
        doses = [history.series[columns[name]].times for name in config.reagents]
        if any(ash[0] > times[-1] or ash[-1] < times[0] for times in doses):
            yield "Warning: the ash and the doses are from different periods. Check their dates."


def _far_doses(config: Config, times: float) -> Iterator[str]:
    """A wrong unit is the usual cause, and it would make every g/t limit wrong too."""
    meters = [f"{n} in {each.unit}" for n, each in config.signals.items() if n in FEED_METERS]
    for (name, reagent), role in zip(config.reagents.items(), config.roles, strict=True):
        low, high = _common_gpt(role)
        if reagent.recipe_gpt and not low / times <= reagent.recipe_gpt <= high * times:
            units = [f"{name} in {reagent.unit}", *meters]
            yield (
                f"{name} comes to {reagent.recipe_gpt:g} g/t, where {low:g}-{high:g} is common. "
                f"That takes {', '.join(units)}. Write each column's true unit after its name, "
                "like `Frother (L/h)`."
            )


def _common_gpt(role: str | None) -> tuple[float, float]:
    if not role:
        return ANY_GPT
    usual = Reagent.model_validate(WITHOUT_HISTORY[role])
    return usual.min_gpt or ANY_GPT[0], usual.max_gpt or ANY_GPT[1]
