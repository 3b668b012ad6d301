import pytest
from click.testing import CliRunner

from flotdose.errors import ConfigError
from flotdose_adapters.cli.main import main
from flotdose_adapters.config.load import load_config
from flotdose_adapters.runtime.reload import changes

GOOD = """\
[control]
cycle_s = 1
[target]
clean_ash = 10.5
[signals.feed_flow]
[signals.feed_concentration]
[signals.clean_ash]
[reagents.frother]
unit = "mL/min"
max = 300
max_change_per_min = 30
max_gpt = 200
[mqtt]
url = "mqtts://127.0.0.1:8883"
[mqtt.tags]
feed_flow = "bank/flow"
"""


@pytest.fixture
def load(tmp_path):
    def load(old="", new="", encoding="utf-8"):
        (tmp_path / "bank.toml").write_text(GOOD.replace(old, new), encoding=encoding)
        return load_config(tmp_path / "bank.toml")

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cycle_s", "cycle", "control.cycle: no such key. Did you mean cycle_s?"),
        ("max = 300", "Max = 300", "reagents.frother.Max: no such key. Did you mean max?"),
        ("max = 300", "", "reagents.frother.max: missing. Add it"),
        ("max = 300", "max = nan", "reagents.frother.max: should be a finite number"),
        ("max = 300", "max = 300\nmin = 400", "min (400) must be less than max (300)"),
        ("10.5", "10,5", "line 4"),
        ("10.5", "105", "target.clean_ash: 105 is outside the range of signals.clean_ash"),
        ("cycle_s = 1", "cycle_s = true", "control.cycle_s: should be a number"),
        ("cycle_s = 1", 'strategy = "pid"', "control.strategy: should be 'target' or 'paper'"),
        ("cycle_s = 1", "write = true", "set control.limits_confirmed = true"),
        ("cycle_s = 1", "write = true\nlimits_confirmed = true", "enable, plc_heartbeat"),
        ("mL/min", "drops", "reagents.frother.unit: for g/t, use one of m³/h"),
        ("[signals.feed_concentration]", "", "reagents.frother: g/t needs"),
        ("[signals.clean_ash]", "[signals.clean_ash]\n[signals.enable]", "enable is taken"),
        ("feed_flow =", "feed_flw =", "mqtt.tags.feed_flw: no such tag. Did you mean feed_flow?"),
        ("[mqtt]", "# [mqtt]", "reagents.frother.url: `# [mqtt]` on line 13 is still a comment"),
        ("[mqtt]", "#[reagents.x]\nmax = 5\n[mqtt]", "`# [reagents.x]` on line 13 is still a"),
        ("[mqtt]", "[history]\nfiles = 'a.csv'\n[mqtt]", 'write files = ["name.csv"]'),
        ("[signals.clean_ash]", "[signals.clean_ash]\nsentinels = -1", "should be a list"),
        ('"mL/min"', "“mL/min”", 'U+201C (left double quotation mark), a curly quote: type "'),
        ('"mL/min"', '"mL/min”', "U+201D"),
        ("= 10.5", "=\u300010.5 # 灰分，%", "U+3000 (ideographic space): type a plain space"),
        ("= 10.5", "=\xa010.5", "U+00A0"),
        ("= 10.5", "＝ 10.5", "U+FF1D (fullwidth equals sign): type ="),
        ("[target]", "\u200b[target]", "U+200B"),
        ("[mqtt]", '[history]\nfiles = ["in\\new.csv"]\n[mqtt]', "history.files: a backslash"),
        ("[mqtt]", '[history]\nfiles = ["C:\\Users\\a.csv"]\n[mqtt]', "a backslash"),
        ("[mqtt]", '[history]\nfiles = ["C:\\data.csv"]\n[mqtt]', "a backslash"),
        ("cycle_s = 1", "x = " + "[" * 5000, "nested"),
        ("cycle_s = 1", "#" * 2_000_000, "over 1 MB"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_file_key_and_fix(load, old, new, message):
    with pytest.raises(ConfigError) as refusal:
        load(old, new)
    assert "bank.toml: " in str(refusal.value)
    assert message in str(refusal.value)


def test_a_secret_under_a_wrong_key_is_not_repeated(load):
    with pytest.raises(ConfigError) as refusal:
        load("[mqtt]\n", '[mqtt]\npassword = "hunter2"\n')
    assert "password_file" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_file_from_notepad_is_read_or_its_encoding_is_named(load):
    assert load("\n", "\r\n", encoding="utf-8-sig") == load()
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        load(encoding="utf-16")


@pytest.mark.parametrize("text", [None, "[control]\nwrite = 7\n", GOOD])
def test_run_exits_78_on_a_missing_bad_or_unwired_config(tmp_path, text):
    path = tmp_path / "bank.toml"
    if text:
        path.write_text(text)
    result = CliRunner().invoke(main, ["run", str(path)])
    assert result.exit_code == 78
    assert result.stderr.startswith(f"Error: {path}: ")


def test_a_reload_names_what_changed(load):
    assert changes("bank.toml", load(), load("10.5", "11")) == {"target.clean_ash": [10.5, 11]}


@pytest.mark.parametrize(
    ("old", "new"),
    [("mL/min", "L/h"), ("bank/flow", "bank/f"), ("[mqtt]", "[signals.ph]\n[mqtt]")],
)
def test_a_reload_refuses_what_needs_a_restart(load, old, new):
    with pytest.raises(ConfigError, match=r"bank\.toml: .*only a restart"):
        changes("bank.toml", load(), load(old, new))


def test_a_reload_cannot_make_a_signal_an_indicator(load):
    """The window holds the indicators by their place, so the names would shift."""
    before = load("[mqtt]", "[signals.ph]\n[mqtt]")
    assert changes("bank.toml", before, load("[mqtt]", '[signals.ph]\nrole = "upstream"\n[mqtt]'))
    with pytest.raises(ConfigError, match="downstream indicators: only a restart"):
        changes("bank.toml", before, load("[mqtt]", '[signals.ph]\nrole = "downstream"\n[mqtt]'))


def test_a_reagents_price_for_a_tonne_is_refused(tmp_path):
    text = GOOD.replace("[target]", "[target]\nclean_coal_price_per_t = 150")
    (tmp_path / "a.toml").write_text(text.replace("max = 300", "max = 300\nprice_per_kg = 1600"))
    with pytest.raises(ConfigError, match=r"price_per_kg: 1600 .* price of a tonne. Write 1.6"):
        load_config(tmp_path / "a.toml")
