import os
import re
import subprocess
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from tests.processes import running, wait_for


def test_a_newcomer_can_watch_the_simulation_and_enter_an_assay(tmp_path):
    options = {"stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with running(
        "simulate", "--dashboard", "--listen=127.0.0.1:0", "--speed=3000", **options
    ) as demo:
        invitation, visit = (
            wait_for(demo.stdout, event="plant"),
            build_opener(ProxyHandler({})).open,
        )
        assert wait_for(demo.stdout, event="plant")["config"].endswith("simulation.toml")
        wait_for(demo.stdout, event="mode", mode="auto")
        bank = invitation["url"] + "banks/simulation"
        while "flotdose sets the doses" not in (page := visit(bank).read().decode()):
            pass
        assert "10% more of each reagent raises clean ash" in page
        assert re.search(r'class="measured[ a-z]*" d="M', visit(f"{bank}/trends").read().decode())
        entry = {"name": "demo", "password": re.search(r"password (\w+)", invitation["what"])[1]}
        entry |= {"ash.clean_ash_lab": "10.5", "sampled": "10m"}
        assert b"The service has" in visit(f"{bank}/lab", urlencode(entry).encode()).read()
