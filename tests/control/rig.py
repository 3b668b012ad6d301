"""The real step behind an obedient PLC, with a strategy that wants what a test says."""

from flotdose.control.decision import Memory
from flotdose.control.step import Controller
from flotdose.intake.readings import Reading
from flotdose.lockstep import InlineRunner
from flotdose.reasons import Why
from flotdose.settings.schema import Settings
from flotdose.strategies.base import Advice

START = 1_800_000_000.0
PLANT = {
    "feed_concentration": 80.0,
    "feed_flow": 600.0,
    "makeup_water": 60.0,
    "clean_ash": 10.5,
    "frother": 100.0,
    "collector": 700.0,
    "enable": 0.0,
}


def make_settings(**changes):
    """Changes are named like `control__write=False`."""
    table = {
        "control": {"write": True, "limits_confirmed": True},
        "target": {"clean_ash": 10.5},
        "signals": {"feed_concentration": {}, "feed_flow": {}, "makeup_water": {}, "clean_ash": {}},
        "reagents": {
            "frother": {"min": 10, "max": 300, "max_change_per_min": 30}
            | {"min_gpt": 40, "max_gpt": 200, "recipe_gpt": 100},
            "collector": {"min": 50, "max": 2000, "max_change_per_min": 200}
            | {"min_gpt": 300, "max_gpt": 1500, "recipe_gpt": 700},
        },
    }
    for path, value in changes.items():
        *sections, key = path.split("__")
        section = table
        for name in sections:
            section = section.setdefault(name, {})
        section[key] = value
    return Settings.model_validate(table)


class Wish:
    def __init__(self):
        self.doses = {"frother": 120.0, "collector": 800.0}
        self.basis = "wish"
        self.situations = []

    def advise(self, situation):
        self.situations.append(situation)
        if isinstance(self.doses, Exception):
            raise self.doses
        return Advice(self.doses, self.basis, Why.IMITATING())

    def save(self):
        return None

    def restore(self, saved, absent_s, clock_set):
        pass


class Rig:
    def __init__(self, extra_tags=None, runner=None, **changes):
        self.settings = make_settings(**changes)
        self.tags = {**PLANT, "plc_heartbeat": 0.0, **(extra_tags or {})}
        self.wish = Wish()
        self.controller = Controller(self.settings, self.tags, runner or InlineRunner(), self.wish)
        self.now = START
        self.plc_runs = self.pumps_follow = True
        self.decisions = []

    def run(self, seconds, **tags):
        """Step each second. A tag set to None is Bad, and one set to `...` is silent."""
        self.tags |= tags
        for _ in range(seconds):
            self.now += 1
            self.tags["plc_heartbeat"] += self.plc_runs
            news = {tag: Reading(v, self.now) for tag, v in self.tags.items() if v is not ...}
            decision = self.controller.step(self.now, news)
            self.decisions.append(decision)
            if decision.setpoints and self.tags["enable"] == 1 and self.pumps_follow:
                self.tags |= decision.setpoints
        return decision

    def restart(self, absent_s=10):
        """Kill the service, and start another on what it had stored."""
        before = self.controller
        memory = Memory.model_validate_json(before.memory().model_dump_json())
        self.now += absent_s
        self.controller = Controller(before.settings, self.tags, InlineRunner(), self.wish)
        rows = (row for decision in self.decisions for row in decision.view.rows)
        self.controller.warm(rows, before.learner.window.samples.results(), self.now)
        self.controller.resume(memory, self.now)

    def in_auto(self):
        self.run(3)
        self.run(1, enable=1.0)
        return self


def alarms(decision):
    return {f"{condition.alarm} {condition.subject}".strip() for condition in decision.alarms}


def gpt(decision, flow=600, concentration=80):
    """Of frother, at the true feed."""
    return decision.setpoints["frother"] * 49.8 / (flow * concentration / 1000)
