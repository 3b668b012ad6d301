"""`flotdose simulate` runs the real service against the mock plant, faster than real time."""

import asyncio
import secrets
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import click
import structlog

from flotdose_adapters.cli.options.common import Between, listen_option
from flotdose_adapters.cli.options.plant import plant_options, port_options, protocol_option
from flotdose_adapters.config.load import load_config
from flotdose_adapters.dashboard.listening import Listener, listen
from flotdose_adapters.journal.period import period_of
from flotdose_adapters.logs.events import rounded
from flotdose_adapters.logs.output import logging_to
from flotdose_adapters.reports.shift import shift_page
from flotdose_adapters.reports.trial import print_scores
from flotdose_adapters.runtime.assembly import until_stopped, usual_logs
from flotdose_adapters.runtime.directory import state_directory
from flotdose_adapters.simulation.faults import DOWN_AT_START, FAULTS
from flotdose_adapters.simulation.plant.site import Site
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.rehearsals import REHEARSALS
from flotdose_adapters.simulation.scoring import Score
from flotdose_adapters.simulation.serving import Protocol, proposed, protocols_in, simulated
from flotdose_adapters.simulation.story import Narrator, Story
from flotdose_adapters.times import iso

STORIES = {name: each.story for table in (FAULTS, REHEARSALS) for name, each in table.items()}
SCENARIOS = "\b\nScenarios:\n" + "\n".join(f"  {name:19}{s}" for name, s in STORIES.items())
SPEED, WATCHED_SPEED = 1600, 240
DEMO_USER = "demo"

log = structlog.get_logger()


@click.command(epilog=SCENARIOS)
@protocol_option
@click.option("--hours", type=Between(0.1, 2400), help="Plant time: 24, or 3 with a scenario.")
@click.option(
    "--speed",
    type=Between(min=1),
    help=f"Plant seconds for each real second, at most: {SPEED}, or {WATCHED_SPEED} if watched.",
)
@click.option(
    "--scenario",
    type=click.Choice(list(STORIES)),
    metavar="NAME",
    help="A fault to watch, or a change of grade or target.",
)
@click.option(
    "--dashboard",
    is_flag=True,
    help="Watch it in a browser. Without --hours, the plant then runs on until Ctrl-C.",
)
@listen_option
@port_options
@plant_options
def command(
    spec: PlantSpec,
    protocol: Protocol,
    hours: float | None,
    speed: float | None,
    scenario: str | None,
    dashboard: bool,
    address: str,
    ports: dict[str, int],
) -> None:
    """Run the real service against the mock plant, through real sockets on loopback."""
    fault, rehearsal = FAULTS.get(scenario or ""), REHEARSALS.get(scenario or "")
    if fault and (needs := fault.needs) and needs not in protocols_in(protocol):
        raise click.UsageError(f"--scenario {scenario} needs --protocol {needs} or all.")
    listener = listen(address) if dashboard else None
    pace = speed or (WATCHED_SPEED if dashboard else SPEED)
    minutes = round(60 * (hours or (3 if scenario else 24)))
    path = Path(tempfile.mkdtemp(prefix="flotdose-"), "simulation.toml")
    site = Site(spec, time.time() // 60 * 60, spec.history_min)
    story = Story(site, minutes, scenario)
    on_terminal = sys.stdout.isatty()

    async def play() -> None:
        config = proposed(site, path.parent, rehearsal)
        async with (
            simulated(site, config, path, protocol, pace, usual_logs(), ports) as rig,
            AsyncExitStack() as stack,
        ):
            if listener and scenario != DOWN_AT_START:
                await rig.run_for(0)  # The first cycle gives the page something to show.
            if listener:
                await stack.enter_async_context(_watched(path, listener))
            log.info("plant", what=f"Its config is {path}", config=str(path))
            await story.play(rig)
            while listener and not hours:
                await rig.run_for(60)

    with logging_to(sys.stdout):
        if on_terminal:
            structlog.configure(processors=[Narrator(site.plant.target_ash)])
        asyncio.run(until_stopped(play()))
        if not (scores := story.scores()):
            raise click.Abort
        report = path.with_name("report.html")
        with period_of(state_directory(path), load_config(path), None, None) as whole_run:
            report.write_text(shift_page("simulated bank", whole_run), encoding="utf-8")
        figures = {who: rounded(score._asdict()) for who, score in scores.items()}
        log.info("summary", timestamp=iso(site.now_utc), **figures, report=str(report))
    if on_terminal:
        print_scores(_verdict(**scores), scores)
        click.echo(f"Report: {report}")


@asynccontextmanager
async def _watched(path: Path, listener: Listener) -> AsyncIterator[None]:
    from flotdose_adapters.dashboard import banks, server, users  # Only a watched run needs these.

    logins, password = path.with_name("users"), secrets.token_hex(4)
    users.set_user(logins, DEMO_USER, password)
    async with server.serving(banks.banks_of([path]), listener, users.Logins(logins)):
        what = (
            f"Open {listener.url} in a browser. "
            f"The name {DEMO_USER} and the password {password} can enter assays there"
        )
        log.info("plant", what=what, url=listener.url)
        yield


def _verdict(operator: Score, controller: Score) -> str:
    return (
        f"\nSince the switch to auto, ash was off target by {controller.rms_ash_error:.2f} points "
        f"(RMS). By hand, on the same simulated feed and coal, it was {operator.rms_ash_error:.2f}."
        f" A tonne of feed earned {controller.value_per_t - operator.value_per_t:+.2f} beside it."
    )
