# SPDX-License-Identifier: GPL-3.0-or-later
import math

import pytest

from agilephy.experiments.parallel import map_in_processes


def test_new_interpreters_return_results_in_order_and_raise_a_task_error():
    results = map_in_processes(math.isqrt, [9, 4, 1, 16, 25, -1], jobs=2)
    assert [next(results) for _ in range(5)] == [3, 2, 1, 4, 5]
    with pytest.raises(ValueError, match="nonnegative"):
        next(results)
