"""Saved results load whole, run no code, and survive bad files and interrupts."""

import io
import json
import pickle
from pathlib import Path

import control as ct
import numpy as np
import pytest
import scipy.io

import control_gpi as gpi
from tests.support.stored import KINDS, STORED_DIRECTORY, create_result, get_outputs


@pytest.fixture(scope="module", params=KINDS, name="result")
def create_each_result(request):
    return create_result(request.param)


@pytest.fixture(name="path")
def save_small_result(tmp_path):
    gpi.save_result(gpi.lqr_gpi(0, 1, 4, 1), tmp_path / "gain.npz")
    return tmp_path / "gain.npz"


def rewrite_file(path, **changes):
    with np.load(path) as archive:
        contents = dict(archive) | changes
    np.savez(path, **contents)


def test_a_loaded_result_behaves_like_the_saved_one(result, tmp_path):
    gpi.save_result(result, tmp_path / "result")
    loaded = gpi.load_result(str(tmp_path / "result"))
    assert (type(loaded), repr(loaded)) == (type(result), repr(result))
    np.testing.assert_equal(loaded.to_dict(), result.to_dict())
    np.testing.assert_allclose(get_outputs(loaded), get_outputs(result), rtol=1e-12)
    if isinstance(result, gpi.LearningResult | gpi.LQGResult):
        for report in gpi.bound_report, gpi.compare:
            assert repr(report(loaded)) == repr(report(result))
    assert [file.name for file in tmp_path.iterdir()] == ["result"]


def test_the_dictionary_goes_through_savemat(result):
    contents = result.to_dict()
    assert all(
        isinstance(x, np.ndarray | str | int | float | np.number | np.bool_)
        for x in contents.values()
    )
    assert all(name.isidentifier() and len(name) <= 63 for name in contents)
    scipy.io.savemat(file := io.BytesIO(), contents)
    assert set(contents) <= set(scipy.io.loadmat(file))


def test_the_dictionary_has_the_problem_and_the_gain():
    contents = gpi.lqr_gpi(0, 1, 4, 1).to_dict()
    values = [
        contents[name].item() for name in ("K", "Q", "R", "system_B", "state_labels")
    ]
    assert values == [pytest.approx(2), 4, 1, 1, "x[0]"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_files_of_format_version_1_still_load(kind):
    expected = json.loads((STORED_DIRECTORY / "outputs.json").read_text("utf-8"))[kind]
    loaded = gpi.load_result(STORED_DIRECTORY / f"{kind}.npz")
    np.testing.assert_allclose(get_outputs(loaded), expected, rtol=1e-9, atol=1e-12)
    assert repr(loaded)


def test_an_interrupted_save_leaves_the_earlier_file(path, monkeypatch):
    def write_part(file, **arrays):
        file.write(b"PK")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", write_part)
    with pytest.raises(KeyboardInterrupt):
        gpi.save_result(gpi.lqr_gpi(0, 1, 9, 1), path)
    assert pytest.approx(2) == gpi.load_result(path).K
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_named(path, share):
    contents = path.read_bytes()
    path.write_bytes(contents[: int(share * len(contents))])
    with pytest.raises(ValueError, match=r"gain\.npz is truncated"):
        gpi.load_result(path)


def test_a_changed_byte_of_the_gain_is_noticed(path):
    gain = gpi.load_result(path).K
    path.write_bytes(path.read_bytes().replace(gain.tobytes(), (2 * gain).tobytes()))
    with pytest.raises(ValueError, match="damaged"):
        gpi.load_result(path)


def test_a_foreign_or_newer_file_is_named(path):
    rewrite_file(path, format_version=2)
    with pytest.raises(ValueError, match="version 2, from a newer release"):
        gpi.load_result(path)
    np.savez(path, K=np.eye(2))
    with pytest.raises(ValueError, match="not a file from save_result"):
        gpi.load_result(path)


class MarkerWriter:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_runs_no_code(path):
    marker = path.with_name("marker")
    contents = path.read_bytes()
    rewrite_file(path, K=np.array([MarkerWriter(marker)]))
    with pytest.raises(ValueError, match="damaged"):
        gpi.load_result(path)
    path.write_bytes(contents)
    rewrite_file(path, structure=json.dumps({"record": "Path", "fields": {}}))
    with pytest.raises(ValueError, match="damaged"):
        gpi.load_result(path)
    path.write_bytes(pickle.dumps(MarkerWriter(marker)))
    with pytest.raises(ValueError, match="damaged"):
        gpi.load_result(path)
    assert not marker.exists()


def test_bad_arguments_are_named(path):
    result = gpi.load_result(path)
    for arguments in (tuple(result), path), (path, result):
        with pytest.raises(ct.ControlArgument, match=r"save_result\(result, path\)"):
            gpi.save_result(*arguments)
    with pytest.raises(FileNotFoundError, match="directory"):
        gpi.save_result(result, path.parent / "missing" / "gain.npz")
