# SPDX-License-Identifier: GPL-3.0-or-later
"""Number formats, tables and ranges that the bandit core shares with its Python model."""

import math

import numpy as np

from agilephy.util.fixed_point import Fixed

# Singh et al. specify no binary point. Their ln(10,000) = 9.2 requires four integer bits.
INTEGER_BITS = 4
LOG_BITS = 8
COUNT = Fixed(32, 16, signed=False, rounding="floor")
PARAMETER = Fixed(20, 16, signed=False)
MOMENT_FRACTION_BITS = 24
LOG_STEPS = 1 << LOG_BITS
LOG_FRACTION = Fixed(LOG_BITS, LOG_BITS, signed=False)
LOG_TABLE = LOG_FRACTION.encode(np.log2(1 + np.arange(LOG_STEPS) / LOG_STEPS))
EXP_TABLE = LOG_FRACTION.encode(np.exp2(np.arange(LOG_STEPS) / LOG_STEPS) - 1)
LOG2_LN2 = math.log2(math.log(2))
ALPHA_RANGE = (2.0**-10, 15.0)
FORGETTING_RANGE = (0.5, 1.0)
THRESHOLD_RANGE = ALPHA_RANGE
DRIFT_RANGE = (0.0, 1.0)
# An arm without rewards is retried in each of the first RETRY_ROUNDS exploration rounds, and then
# once per RETRY_ROUNDS rounds.
RETRY_ROUNDS = 16
MAX_CORE_ARMS = 32
