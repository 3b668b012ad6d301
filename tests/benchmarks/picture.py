"""`python -m tests.benchmarks.picture` draws the README's picture of the default trial."""

import numpy as np

from flotdose_adapters.reports import figures
from flotdose_adapters.simulation.plant.spec import PlantSpec
from flotdose_adapters.simulation.plant.steady import SPEC_BAND
from flotdose_adapters.simulation.scoring import DAY_MIN
from flotdose_adapters.simulation.trial import RATIO_PI, Trial

TITLES = {"operator": "Operator", RATIO_PI: "g/t ratio + tuned PI", "target": "flotdose"}

if __name__ == "__main__":
    trial = Trial(PlantSpec(seed=0), 5 * DAY_MIN)
    with figures.chart(len(TITLES), row_height_in=1.4, sharex=True) as chart:
        for panel, (name, title) in zip(chart.panels, TITLES.items(), strict=True):
            run = trial.run(name)
            ash = run.ash
            band = run.target_ash - SPEC_BAND, run.target_ash + SPEC_BAND
            panel.sharey(chart.panels[0])
            panel.axhspan(*band, color=figures.GREY, alpha=0.15, linewidth=0)
            panel.plot(np.arange(len(ash)) / DAY_MIN, ash, linewidth=0.9)
            panel.set_title(f"{title}: RMS error {run.score().rms_ash_error:.2f}")
            panel.set_ylabel("clean ash, %")
        chart.panels[-1].set_xlabel("simulated days, with the same feed and coal for all three")
        chart.figure.savefig("docs/trial.png", dpi=100, metadata={"Software": None})
