"""Files of every released format resume, and a corrupt file never reaches a kernel."""

import json
import shutil
import zipfile

import numpy as np
import pytest

import lehr
from tests.support.stored_runs import STORED_RUNS, build_budget_model
from tests.support.toys import ROOT

STORED_FILES = sorted(ROOT.glob("tests/checkpoints/*.lehr"))
# Together they have every state format, chain extension and type of archive.
CORRUPTED_RUNS = [
    "function_constrained", "function_annealed", "own", "own_compiled", "own_levels", "tour_open",
    "tour_breeding", "spins_patching", "spins_annealed", "unmix", "unmix_survey", "model",
    "model_objective",
]  # fmt: skip


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.lehr"


def get_run(file):
    return STORED_RUNS[file.stem.split("-")[1]]


def resume_run(file, path, **options):
    run = get_run(file)
    return lehr.solve(run.problem, checkpoint=path, **run.options, **options)


def read_file(path):
    """The document and the arrays, read without lehr."""
    with zipfile.ZipFile(path) as archive:
        names = [f"{number}.npy" for number in range(len(archive.filelist) - 1)]
        return json.loads(archive.read("run.json")), [np.load(archive.open(n)) for n in names]


def write_file(path, document, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("run.json", json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w") as member:
                np.save(member, array)


@pytest.mark.parametrize("file", STORED_FILES, ids=lambda file: file.stem)
def test_format_1_keeps_solutions_counts_history_and_seed(file, path):
    shutil.copy(file, path)
    (document, arrays), statuses = read_file(file), []
    result = resume_run(file, path, callback=statuses.append)
    assert (result.fun, result.seed) == (pytest.approx(get_run(file).optimum, abs=1e-6), 7)
    assert result.feasible != ("rescue" in file.stem)
    if "running" in document:
        stored_nfev = arrays[document["running"]["rows"][0]["array"]][:, 0]
        best = document["best"][0]
        assert statuses[0].nfev >= document["nfev"] > 0
        assert best["violation"] or abs(statuses[0].best - result.fun) <= 1e-9 + abs(
            abs(best["cost"]) - abs(result.fun)
        )
    else:
        stored_nfev = arrays[document["result"]["history"]["fields"]["nfev"]["array"]]
        assert (result.nfev, len(result.top)) == (document["nfev"], len(document["result"]["top"]))
    assert result.history.nfev[: len(stored_nfev)].tolist() == stored_nfev.tolist()
    assert resume_run(file, path).fun == result.fun


def test_format_1_fingerprint_is_checked(path):
    shutil.copy(ROOT / "tests/checkpoints/1-spins.lehr", path)
    with pytest.raises(ValueError, match="'weights' has changed"):
        lehr.solve(lehr.MaxCut(2 * np.eye(9, k=1)), max_evals=10**5, checkpoint=path)


@pytest.mark.parametrize("name", ["1-model_reals", "1-model_reals-finished"])
def test_format_1_model_with_real_comparisons_is_checked_by_scoring(name, path):
    shutil.copy(ROOT / f"tests/checkpoints/{name}.lehr", path)
    with pytest.raises(ValueError, match="data has changed"):
        lehr.solve(build_budget_model(0.5), max_evals=800, checkpoint=path)


def list_integer_locations(data, arrays):
    """Each integer field in the JSON, and the first element of each integer array or list."""
    if isinstance(data, dict) and "array" in data:
        array = arrays[data["array"]]
        if array.size and (array.dtype.kind == "i" or array.dtype == np.uint32):
            yield array.reshape(-1), 0
        return
    for key, item in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(item, dict | list):
            yield from list_integer_locations(item, arrays)
        elif type(item) is int and (isinstance(data, dict) or key == 0):
            yield data, key


def generate_corruptions(document, arrays):
    """Put one integer out of range at a time. Yields whether it is an element of an array."""
    running = document["running"]
    for container, key in list_integer_locations(
        [running["chains"][0], running["components"]], arrays
    ):
        original, is_array = container[key], isinstance(container, np.ndarray)
        container[key] = np.iinfo(container.dtype).max // 2 if is_array else 10**9
        yield is_array
        container[key] = original


def migrate_file(file, path):
    """Resume for one time slice, which rewrites the file in the current format."""
    shutil.copy(file, path)
    resume_run(file, path, callback=lambda status: True)
    return read_file(path)


@pytest.mark.parametrize("name", CORRUPTED_RUNS)
def test_integer_out_of_range_is_rejected_or_harmless(name, path):
    file = ROOT / f"tests/checkpoints/1-{name}.lehr"
    (document, arrays), rejection_count = migrate_file(file, path), 0
    assert document["version"] == 2
    for is_array in generate_corruptions(document, arrays):
        write_file(path, document, arrays)
        contents = path.read_bytes()
        try:
            resume_run(file, path, callback=lambda status: True)
        except ValueError as error:
            assert "cannot resume from" in str(error)  # noqa: PT017
            assert path.read_bytes() == contents
            rejection_count += 1
        else:
            assert not is_array or "own" in name  # only its `cost` can validate its state
    assert rejection_count > 0


def test_chain_past_its_quota_is_rejected(path):
    file = ROOT / "tests/checkpoints/1-own_levels.lehr"
    document, arrays = migrate_file(file, path)
    document["running"]["chains"][0]["stats"]["quota"] = 0
    write_file(path, document, arrays)
    with pytest.raises(ValueError, match=r"chains\.0\.stats: .* evals is within quota"):
        resume_run(file, path, callback=lambda status: True)


def test_index_out_of_range_in_format_1_is_rejected_with_its_location(path):
    file = ROOT / "tests/checkpoints/1-tour_breeding.lehr"
    document, arrays = read_file(file)
    population = document["running"]["search"]["chains"][1]["fields"]["population"]["fields"]
    arrays[population["shelf"]["fields"]["order"]["array"]][3, 5] = 10**9
    write_file(path, document, arrays)
    with pytest.raises(ValueError, match=r"running\.chains\.1\.extension\.population\.states"):
        resume_run(file, path)
