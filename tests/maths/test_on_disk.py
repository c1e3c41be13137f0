import sys

import numpy as np
import psutil
import pytest

from hf_noisy.maths import on_disk

PAIRS = np.arange(600, dtype=np.float16).reshape(50, 3, 4)


@pytest.mark.parametrize(("large", "is_mapped"), [(100, True), (2 * PAIRS.nbytes, False)])
def test_an_array_is_the_same_on_disk_as_in_memory(large, is_mapped, monkeypatch, tmp_path):
    monkeypatch.setattr(on_disk, "LARGE", large)
    monkeypatch.setattr(on_disk, "_ROWS_AT_ONCE", 7)
    joined = on_disk.concatenate(iter(np.split(PAIRS, [2, 2, 30])))
    on_disk.save(tmp_path / "pairs.npy", joined)
    assert np.array_equal(np.load(tmp_path / "pairs.npy"), PAIRS) and not list(tmp_path.glob("cache/*"))
    for array in (joined, on_disk.load(tmp_path / "pairs.npy")):
        assert isinstance(array, np.memmap) == is_mapped
        for rows in (np.array([49, 0, 20, 0]), np.zeros(0, int), slice(40, 90)):
            assert np.array_equal(on_disk.take(np.asarray(array)[:, 0], rows), PAIRS[rows, 0])


def test_a_cache_that_cannot_be_made_is_passed_over(monkeypatch, tmp_path):
    monkeypatch.setattr(on_disk, "LARGE", 100)
    (tmp_path / "cache").write_text("a file")
    assert np.array_equal(on_disk.concatenate([PAIRS]), PAIRS)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count the pages of a file in other ways")
def test_what_was_read_does_not_stay_in_memory(monkeypatch):
    monkeypatch.setattr(on_disk, "LARGE", 2**20)
    array = on_disk.concatenate(np.ones((256, 4096), np.uint8) for _ in range(64))
    before = psutil.Process().memory_info().rss
    assert all(on_disk.take(array, slice(start, start + 256)).all() for start in range(0, len(array), 256))
    assert psutil.Process().memory_info().rss - before < array.nbytes / 4
