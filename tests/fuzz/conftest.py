import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """A long run would fill the shared one."""
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path / "cache"))
