import pytest


@pytest.fixture(autouse=True)
def drafts(tmp_path, monkeypatch):
    monkeypatch.setenv("DALI_LAB_DRAFTS", str(tmp_path / "drafts"))
    return tmp_path / "drafts"
