import pytest


@pytest.fixture(autouse=True)
def brief_validation(monkeypatch):
    monkeypatch.setattr("training.tasks.restoration.VALIDATION_PAIRS", 2)
