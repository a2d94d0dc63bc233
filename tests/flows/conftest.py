import pytest

from trials import Trial


@pytest.fixture(autouse=True)
def _no_ambient_home(monkeypatch):
    monkeypatch.delenv("NETEXP_HOME", raising=False)


@pytest.fixture
def trial(tmp_path):
    # The folder's name is one that SQL, globs and Hive partitioning would each misread.
    return Trial.in_villages(tmp_path / "Ann's [1] arm=50%")
