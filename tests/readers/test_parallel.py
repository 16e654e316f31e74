import math

import pytest

from sitekit.readers.parallel import map_in_parallel


@pytest.mark.parametrize("uses_processes", [False, True])
def test_results_keep_their_order_among_other_items(uses_processes):
    items = [str(number) if number % 3 or 100 < number < 200 else number for number in range(1000)]
    results = map_in_parallel(math.isqrt, int, items, uses_processes=uses_processes)
    assert list(results) == [item if isinstance(item, str) else math.isqrt(item) for item in items]
