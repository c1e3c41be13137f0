import subprocess

import pytest

from benchmarks import history
from benchmarks.processes import run_python


def test_a_process_is_charged_its_own_memory_and_not_its_parents():
    assert run_python("-c", "pass")["memory"] < 0.1
    assert 0.2 <= run_python("-c", "b'x' * 200_000_000")["memory"] < 0.3


def test_a_failed_contestant_stops_the_race():
    with pytest.raises(SystemExit, match="failed"):
        run_python("-c", "raise SystemExit(3)")


def test_a_result_is_outdated_once_the_code_that_it_measures_changes(tmp_path, monkeypatch):
    def commit(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        for words in (["add", "."], ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", name]):
            subprocess.run(["git", *words], check=True, capture_output=True)
        history._is_outdated.cache_clear()

    monkeypatch.setattr(history, "ROOT", tmp_path)
    subprocess.run(["git", "init", "-q"], check=True)
    commit("hf_noisy/losses.py", "one")
    result = {"commit": history.current_commit("jin")}
    for name in ("README.md", "hf_noisy/output/card.py", "benchmarks/zhu.py"):
        commit(name, "other")
    assert [history.is_outdated(result, name) for name in ("jin", "zhu")] == [False, True]
    commit("hf_noisy/review/session.py", "other")
    assert [history.is_outdated(result, name) for name in ("jin", "page")] == [False, True]
    commit("hf_noisy/losses.py", "two")
    assert history.is_outdated(result, "jin") and history.is_outdated({}, "jin")
    assert not history.is_outdated(result, "teacher")
    (tmp_path / "hf_noisy/losses.py").write_text("three")
    assert history.is_outdated({"commit": history.current_commit("jin")}, "jin")
