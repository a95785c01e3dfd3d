import os
from collections import Counter

import pytest

from tests.faults import weather_the_storm

SCHEDULES = int(os.environ.get("PEERMIX_FAULT_SCHEDULES", 40))


@pytest.mark.timeout(300 + SCHEDULES)
def test_no_schedule_of_faults_hangs_or_leaves_a_replica_out_of_step():
    faults = sum(map(Counter, map(weather_the_storm, range(SCHEDULES))), Counter())
    print(dict(faults))
    assert faults["restarted"] == SCHEDULES
    assert all(faults[each] > SCHEDULES for each in ("dropped", "delayed", "duplicated", "partitioned"))
