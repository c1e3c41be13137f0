import subprocess

import pytest

from benchmarks import history, jin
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


def test_the_search_for_beta_weighs_every_seed_and_reads_no_test_score():
    last = {0.6: (0.59, 0.63, 0.61), 0.7: (0.60, 0.60, 0.60), 0.8: (0.61, 0.60, 0.59)}
    results = {
        f"bert/noise/joint_{beta}/{seed}": {"validation": [beta, score]}
        for beta, scores in last.items()
        for seed, score in enumerate(scores)
    }
    assert jin.best_beta(results, "bert", "noise") == 0.6
    del results["bert/noise/joint_0.7/2"]
    with pytest.raises(SystemExit, match="Search for beta_min first"):
        jin.best_beta(results, "bert", "noise")
