import gc
import os

import pytest
from hypothesis import settings
from kit.mock_server import MockServer

import comity

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_collection_finish():
    """By now torch and the other libraries are imported, and the garbage collector need not go over them again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Vectors are trained afresh, and the user's own cache and keys are left alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COMITY_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in [name for name in os.environ if name.endswith("_API_KEY")]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr("comity.models.retrying.FIRST_WAIT", 0.005)


@pytest.fixture
def server():
    with MockServer() as mock:
        yield mock


@pytest.fixture
def play(tmp_path):
    """Run one experiment, given by its settings, into this test's folder."""

    def run(models=None, players=None, top=None, out="run", report=False, **experiment):
        experiment = {"name": "x", "game": "prisoners-dilemma", "repeats": 1} | experiment
        study = {"models": models or {}, "players": players or {}, "experiments": [experiment]} | (top or {})
        return comity.run(study, tmp_path / out, report=report)

    return run


@pytest.fixture(scope="session")
def gguf_model(tmp_path_factory):
    from kit.llama_cpp import write_model

    return write_model(tmp_path_factory.mktemp("gguf") / "model.gguf")
