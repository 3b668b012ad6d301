"""Every reason that the controller gives is put into words here, and nowhere else."""

from flotdose.reasons import Reason, Why
from flotdose_adapters.translation import Text, term, tr

WORDING = {
    Why.STARTED: "started",
    Why.WRITE_ON: "control.write is on",
    Why.WRITE_OFF: "control.write is off",
    Why.ENABLED: "enabled by the operator",
    Why.DISABLED: "enable was cleared",
    Why.INPUTS_GOOD: "the inputs that it needs are good",
    Why.HELD_TOO_LONG: "held too long: {cause}",
    Why.ALARMED: "{alarm}: {subject}",
    Why.SHED_BEFORE_RESTART: "shed before the restart",
    Why.QUALITY: "{quality}",
    Why.QUALITY_OF_VALUE: "{quality}: {value}",
    Why.LOST: "{signal} is {state}",
    Why.SEVERAL: "{reasons}",
    Why.AGE: "{minutes:.0f} min old",
    Why.READS: "it reads {value:.3g} {unit}",
    Why.NO_FLOW: "no flow",
    Why.CLEAR_WATER: "clear water",
    Why.NOT_HEARD: "{tag} is not heard",
    Why.STANDS_STILL: "{tag} stands still",
    Why.NOT_A_FLAG: "{tag} is neither 0 nor 1",
    Why.DOSES_UNKNOWN: "the doses in use are not good",
    Why.READ_BACK_DIFFERS: "setpoint {setpoint:.4g}, read-back {value:.4g}",
    Why.FLOW_DIFFERS: "setpoint {setpoint:.4g}, measured flow {value:.4g}",
    Why.NO_SUCH_GRADE: "no grade has the code {code:g}",
    Why.SET_FOR_LAST_GRADE: "{value:g} was set for the last grade",
    Why.NOT_RUNNING: "the service was not running",
    Why.HEARTBEAT_MISSED: "the PLC missed the heartbeat",
    Why.ANOTHER_SERVICE: "another service is writing to this PLC",
    Why.LATE: "{seconds:.2f} s late",
    Why.PAUSED: "the service or its computer was paused for {seconds:.0f} s",
    Why.HOURS_LEFT: "about {hours:.0f} h of pumping are left",
    Why.TANK_STILL: (
        "in {hours:.1f} h the level fell by {share:.0%} of what was pumped: the line is blocked, "
        "the tank is empty, or its level meter is stuck"
    ),
    Why.TANK_SLOW: (
        "in {hours:.1f} h the level fell by {share:.0%} of what was pumped: the pump delivers too "
        "little, or its line is partly blocked"
    ),
    Why.TANK_FAST: (
        "in {hours:.1f} h the level fell by {share:.0%} of what was pumped: the pump delivers too "
        "much, or the tank leaks"
    ),
    Why.RESPONSE_KNOWN: "the response of ash to the doses is known",
    Why.RESPONSE_UNKNOWN: "the history does not show how ash responds to the doses",
    Why.NO_MODEL: "no model has been learnt yet",
    Why.NOTHING_TO_GO_ON: "there is no history, no recipe_gpt and no dose in use",
    Why.IMITATING: "imitating the operators",
    Why.NO_DOSE_MODEL: "no dose model yet, as it needs {rows} rows that people dosed",
    Why.STRATEGY_FAILED: "the strategy failed",
    Why.ANALYSER_BIAS: "the analyser reads {points:+.2f} points",
    Why.TIMES_BASELINE: "{factor:.2f} times the baseline",
    Why.COAL_LOST: (
        "tailings ash is {tailings:.1f}% for a usual {usual:.1f}%, an estimated loss of {size}. "
        "The likely cause is {cause}"
    ),
    Why.TONNES: "{tph:.1f} t/h of clean coal",
    Why.POINTS: "{points:.0f} points of yield",
    Why.LOSS_BY_REAGENT: "a reagent that has stopped working, or else a sudden new blend",
    Why.LOSS_BY_ANALYSER: "the analyser, reading high so that the doses were cut",
    Why.LOSS_BY_COAL: "a change of coal",
    Why.LOSS_BY_SPLIT: "the split that the search chose, which it has undone, or a change of coal",
    Why.LOSS_BY_FAULT: (
        "a blocked line or an empty tank, since most of the coal is being lost. The g/t from "
        "before the fault is kept, so that ash is right after the repair"
    ),
    Why.LOSS_OR_WRONG_ASSAY: (
        "tailings ash reads {tailings:.1f}% for a usual {usual:.1f}%. Either that result is wrong, "
        "or a reagent has stopped and most of the coal is being lost. Check both now"
    ),
    Why.NO_ROLES: 'no reagents have role = "frother" and role = "collector"',
    Why.NO_TAILINGS: "the config has no tailings_ash",
    Why.RESULTS_TOO_RARE: "it needs a result of each ash at least every four hours",
    Why.NO_TAILINGS_YET: "there are no tailings results yet",
    Why.AUDITING: "it is being audited at the operators' split",
    Why.LOSING_COAL: "coal is being lost",
    Why.LEARNING_FROZEN: "learning is frozen",
    Why.IN_DOUBT: "{signal} is in doubt",
    Why.ASH_TOO_HIGH: "clean ash is over target at the least dose",
    Why.TARGET_RAISED: "it aims for {target:.2f}% ash, to keep tailings ash at {least:g}%",
    Why.SOFT_FEW_RESULTS: "fewer than {results} ash results come with the indicators",
    Why.SEARCH_FAILED: "its search failed",
    Why.SOFT_USELESS: "the indicators do not predict later results, so they are not used",
    Why.SOFT_LEARNT: "learnt how the indicators show the ash",
    Why.SOFT_KEPT: "kept the soft sensor, as the challenger did no better on later results",
    Why.SOFT_SUSPENDED: "the soft sensor is out, as too many indicators are: {names}",
    Why.SOFT_CONTRADICTED: "the ash results contradict the soft sensor, so it hardly steers",
    Why.INDICATORS_LEFT_OUT: "the soft sensor goes on without {names}",
    Why.STEPPING: "stepping",
    Why.WAITING: "waiting, as {cause}",
    Why.GOING_BACK: "going back, as {cause}",
    Why.STEPS_DONE: "all steps are done",
    Why.INTERRUPTED: "it was interrupted",
    Why.HUNG_UP: "it got a SIGHUP",
    Why.STATE_UNKNOWN: "the doses in use or the feed are not known",
    Why.NOT_IN_AUTO: "the pumps are not in auto",
    Why.FEED_NOT_STEADY: "the feed is not steady",
    Why.NO_CURRENT_ASH: "there is no current clean ash",
    Why.ASH_REJECTED: "the last clean ash was rejected",
    Why.ASH_OUTSIDE_BAND: "clean ash is {ash:g}, outside {target} ± {band:g}",
    Why.FEW_MANUAL_ROWS: "fewer than {rows} complete rows were dosed by people",
    Why.NO_NEW_MANUAL_ROWS: "people have dosed no row since the last search",
    Why.CHALLENGER_WON: "the challenger beat {rival} on later rows",
    Why.CHALLENGER_LOST: (
        "the challenger did not clearly beat {rival} on later rows, so that was refitted"
    ),
    Why.INCUMBENT: "the incumbent",
    Why.PLAIN_PLS: "plain PLS",
    Why.FEW_RESULTS: "fewer than {results} ash results follow a steady, measured feed",
    Why.IDENTIFIED: "identified the gain",
    Why.KEPT_GAIN: "kept the gain, as {cause}",
    Why.DOSES_TOO_STILL: (
        "the doses have moved too little, apart from feed and ash, to show their gain"
    ),
    Why.GAIN_TOO_SMALL: "the identified gain is too small or negative",
    Why.GAIN_NEGATIVE: "more reagent lowers the ash: the fitted gain is {gain:.2f} ± {error:.2f}",
    Why.CAUSE_NOT_FIRST: (
        "the doses move with the ash within one row, so the rows are too long to tell cause from "
        "effect"
    ),
    Why.NO_SKILL: "the fitted gain does not help to predict later results",
    Why.WORSE_THAN_LAST_RESULT: "the model predicts worse than the last result alone",
    Why.KNOWN_BETTER: "earlier rows showed it better",
    Why.NO_BETTER_LATER: "the challenger did no better on later rows",
    Why.INPUT_UNJUDGED: "there are too few ash results to judge it",
    Why.INPUT_SPARSE: "too few rows have it",
    Why.INPUT_USELESS: "it does not help to predict the ash",
    Why.INPUT_DOWNSTREAM: "it may answer the doses",
}

MODES = {
    "advise": "The service only advises. It sends nothing to the pumps.",
    "ready": "The service follows the doses in use, and takes over when it is enabled.",
    "auto": "The service adjusts the doses to the feed and the ash.",
    "hold": "An input is lost. The service keeps the last g/t, and soon hands back to the PLC.",
    "shed": "The service has handed dosing back to the PLC. Fix the cause, then enable it again.",
}
DOSERS = {
    "service": "flotdose sets the doses",
    "operator": "The operator sets the doses",
    "plc": "The PLC sets the doses, by its fallback",
    "another service": "Another service sets the doses",
    "unknown": "The PLC is not heard, so who doses is unknown",
}


def words(reason: Reason | str | None) -> str:
    """In the current language. Text that an adapter gave as its own reason passes as it is."""
    if isinstance(reason, Text):
        return reason.translated()
    if not isinstance(reason, Reason):
        return term(reason or "")
    worded = {name: _parameter(value) for name, value in reason.parameters.items()}
    return tr(WORDING[reason.code], **worded)


def gist(reason: Reason | None) -> str:
    """The reason without the readings in it, so that like reasons can be counted together."""
    return words(reason and _without_readings(reason))


def _without_readings(reason: Reason) -> Reason:
    if reason.code is Why.QUALITY_OF_VALUE:
        return Why.QUALITY(quality=reason.parameters["quality"])
    parameters = dict(reason.parameters)
    for name, value in parameters.items():
        if isinstance(value, list):
            parameters[name] = [_without_readings(each) for each in value]
        elif isinstance(value, Reason):
            parameters[name] = _without_readings(value)
    return Reason(reason.code, parameters)


def _parameter(value: object) -> object:
    if isinstance(value, list):
        return tr(", ").join(map(words, value))
    return words(value) if isinstance(value, Reason | str) else value
