import pytest

from benchmarks.processes import run_python


def test_a_process_is_charged_its_own_memory_and_not_its_parents():
    assert run_python("-c", "pass")["memory"] < 0.1
    assert 0.2 <= run_python("-c", "b'x' * 200_000_000")["memory"] < 0.3


def test_a_failed_contestant_stops_the_race():
    with pytest.raises(SystemExit, match="failed"):
        run_python("-c", "raise SystemExit(3)")
