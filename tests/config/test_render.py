import tomllib
from pathlib import Path

import pytest

from flotdose_adapters.commissioning.proposal import propose
from flotdose_adapters.config.render import config_keys, document, render_config
from flotdose_adapters.config.schema import Config
from tools.manual import generated_files

AWKWARD = 'it\'s "x" \\ # 灰分\n[control]\nwrite = true\x7f'


@pytest.mark.parametrize("path", generated_files(), ids=str)
def test_the_committed_copy_is_up_to_date(path):
    committed = (Path(__file__).parents[2] / path).read_text(encoding="utf-8")
    assert committed == generated_files()[path], "run `make docs`"


def test_a_config_survives_being_written_whatever_its_text():
    given = document(propose(None, 10.5)) | {
        "history": {"files": ["C:\\data\\a b.csv"], "columns": {"feed_flow": AWKWARD}},
        "opcua": {"url": "opc.tcp://plc:4840", "tags": {"feed_flow": 'ns=3;s="DB"."Flow"'}},
    }
    given["signals"]["酸碱度"] = {"min": 1e-7}
    config = Config.model_validate(given)
    assert Config.model_validate(tomllib.loads(render_config(config, AWKWARD))) == config


def test_every_key_is_explained():
    def unexplained(keys):
        for key in keys:
            if not key.doc and not key.entry:
                yield key.name
            yield from unexplained(key.entry.keys if key.entry else key.keys)

    assert not list(unexplained(config_keys()))
