"""Every constant of the `target` strategy, with its reason. None needs changing for a plant.

Splits and doses are natural logarithms, ash is in points, and times are in seconds.
"""

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0

# Until there is a response model, the plant is taken to be strong and slow, which is safe.
ASSUMED_GAIN = 0.6
"""Log ash for a unit of log dose."""
ASSUMED_DELAY_S = 25 * MINUTE
"""Both its dead time and its lag."""
ASSUMED_MEMORY_S = 1.5 * HOUR
"""That of its filter, for hourly results."""

# The estimator.
RECALL_S = 12 * HOUR
"""A result may be this late or be corrected this late, and still count."""
LEVEL_SD = 0.5
"""Before any result, clean ash and an analyser's bias are each known to about this."""
LAB_SD = 0.2
"""That of a lab result, where the model was learnt from an analyser."""
BIAS_DRIFT = 0.15**2 / DAY
MOST_BIAS = 1.5
"""A larger gap between analyser and lab is a fault to fix, and not a bias to correct."""
LEAST_SD = 0.05
"""No result is taken to be more exact, or the filter would ring where gain or timing are off."""
STEADY_DRIFT = 0.6
"""This part of the coal's measured drift is steady. The rest comes in steps."""
SHARE_SD = 0.06
"""A reagent's share of the gain wanders by about this much in a day, as the coal changes."""
NEW_SHARE = 0.5
"""A new coal that moves the ash by a point may move this much gain between the reagents."""
FROTHER_LOSES = 0.3
"""The filter takes at most this part of the frother's gain. Any froth carries more with frother."""
SPLIT_DOUBT = 0.2
"""A move of the split may move the ash by this part of the gain, whatever the model says."""
SURPRISE, NEW_COAL = 3.0, 2.0
"""In standard deviations: how far one result counts, and how far a run of them shows a step."""
LEAST_KEPT = 0.4
"""However rare the results are, a run of them keeps this part of its past."""
FIRST_COAL_S, FIRST_COAL_SD = 10 * MINUTE, 1.0
"""The first coal after a start comes for this long, and is about this far off in ash."""
SOFT_EVERY_S = 2 * MINUTE
"""The soft sensor is heard this often."""
LEAST_SOFT_DRIFT = 0.7
"""Its bias may drift by this part of the coal's variance, however steady it has been so far."""

# The pacing of the pumps.
MOVEMENT_ALLOWANCE = 0.9
"""The pumps may move this part of what a g/t ratio with the same feedback would move them."""
WIDTH_PER_EXCESS = 0.02
"""The deadband adapts over some hours, so that one swing of the feed does not widen it."""
LINGER = 0.08
"""The deadband and delays may keep a dose this far from what the present feed needs."""
METER_FILTER_S = 15.0
"""This removes meter noise, and is short against any dead time."""

# The hand-over.
BASELINE_SPELL_S = 2 * HOUR
"""In this time people have seen the ash that their doses give, even from a lab."""
KEPT = 1.15
"""At a take-over, a g/t in use within this factor of the steady one is the one to keep."""
RUN_UP_S = 5 * MINUTE
"""After a start the feed may still be rising, and a g/t matched to it then would rise with it."""
SETTLING_S = 30 * MINUTE
"""A hand-over, a move of the split or a change in the coal's need takes about this long."""

# The search for the split.
LEAST_SWING, MOST_SWING = 0.08, 0.3
"""The probe, to either side. Each pump moves by about half of it."""
SWING_PER_SD = 0.55
"""Probing then costs about as much as the doubt that it removes."""
MOST_MOVE = 0.6
"""The centre moves at most this far for one hold, so that ash control can follow."""
LONGEST_HOLD_S = 8 * HOUR
"""Results that need a longer one, such as a shift's, show the coal's changes and not the split."""
GLIDE_PER_S = 0.1 / MINUTE
"""Both pumps can keep this pace, so that neither runs ahead and bumps the ash."""

# The belief about the best split.
FURTHEST_SPLIT, SPLIT_STEP = 3.0, 0.15
CURVATURES = (0.6, 1.4, 3.1, 7.0, 16.0)
"""A split that is off by a factor of e costs 0.3 to 8 points of tailings ash."""
PEAK_DRIFTS = (0.01 / HOUR, 0.1 / HOUR, 1 / HOUR)
"""The variance that the best tailings ash may gain."""
BLEND_LASTS_S = (3 * DAY, 30 * DAY)
COUPLINGS = {-1.0: 0.1, 0.0: 0.35, 0.8: 0.35, 1.6: 0.2}
"""β, with its first weights. Oxidised coal needs more reagent, and more collector."""
FIRST_SD, BLEND_SD = 0.6, 1.0
"""The best split lies about this far from the operators': at first, and after a new blend."""
BLEND_PEAK_SD = 2.0
"""A new blend's best tailings ash differs from the last one's by about this."""
SPLIT_DRIFT = 0.12**2 / DAY
"""The variance that the best split gains within one blend."""
TAILS = 8.0
"""Errors are Student's t with these degrees of freedom, so that a wild result decides nothing."""

# The audit.
BLOCK_S = 2 * HOUR
"""A block is this much wash-out, and then at least as long again."""
AUDITED_FROM = 0.25
"""Nearer to the operators' split than this, there is nothing to audit."""
STRIDE = 0.75
"""The search may go this much further from the operators' split than any audit has won."""
LEAST_LOSS, LOST_SDS = 0.5, 1.5
"""The search has lost once it is this much tailings ash behind, and so many times the noise."""
FIRST_WAIT_S, LONGEST_WAIT_S = 16 * HOUR, 7 * 16 * HOUR
"""The running time between audits doubles with each win."""
MOST_PATIENCE = 8
"""Each lost audit doubles the probe's hold, up to this many times the usual."""

# The tailings.
START_UP_S = HOUR
"""After a start it takes this long for the doses to meet whatever coal has come in the night."""
NORMAL_AFTER_S, NORMAL_MEMORY_S = 12 * HOUR, 30 * DAY
"""The normal is known after this much running, and falls so slowly that no loss becomes it."""
FAR_SD, LEAST_FAR, MOST_FAR = 4.0, 5.0, 9.0
"""Far below is this many standard deviations, but always between so many points."""
SUDDEN_S = 70 * MINUTE
"""A line blocks at once, while bins and the thickener smear a change of coal over longer."""
DEMAND_S = 6 * HOUR
"""The g/t from before a fault is the mean over about this long."""
COLLAPSED = 0.4
"""Only a missing reagent leaves less than this part of the usual yield.

It is taken to be back once less than this part is lost.
"""
MOST_RAISE = 3.0
"""The most that the tailings floor adds to the ash target."""
