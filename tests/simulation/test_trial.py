import json

import pytest

from flotdose_adapters.simulation.plant.spec import PlantSpec, with_ash_source
from flotdose_adapters.simulation.trial import Trial
from tests.processes import invoked


def test_the_command_scores_all_seven_and_draws_their_trends(tmp_path):
    report = tmp_path / "trial.html"
    result = invoked("trial", "--days", 1, "--json", "--report", report)
    scores = json.loads(result.stdout)
    errors = {name: score["rms_ash_error"] for name, score in scores.items()}
    assert max(scores, key=lambda name: scores[name]["value_on_target_per_t"]) == "best split"
    assert list(errors) == [
        *("operator", "fixed rates", "g/t ratio", "g/t ratio + PI", "paper", "target", "best split")
    ]
    assert scores["g/t ratio"]["value_per_t"] < scores["target"]["value_per_t"] - 0.2
    assert errors["target"] < errors["operator"]
    assert report.read_text().count("<svg") == 2


@pytest.mark.parametrize("arguments", [["--days", "nan"], ["--days", "0"], ["--report", __file__]])
def test_the_command_refuses_bad_options_before_it_runs(arguments):
    result = invoked("trial", *arguments)
    assert result.exit_code in (2, 65)
    assert arguments[0] in result.stderr


@pytest.mark.parametrize(
    ("ash", "sampled"),
    [("lab", {"clean_ash", "tailings_ash"}), ("lab-untimed", set()), ("both", {"clean_ash_lab"})],
)
def test_init_finds_each_kind_of_ash_measurement_and_target_doses_on_it(ash, sampled):
    trial = Trial(with_ash_source(PlantSpec(seed=1), ash), minutes=30)
    config = trial.commissioned.config("target")
    assert set(config.history.sampled) == sampled
    policy = trial.commissioned.policy(config)
    for _ in range(30):
        trial.plant.advance(policy(trial.plant.panel))
    assert str(policy.decision.mode) == "auto"
