import pytest
from hypothesis import HealthCheck, settings

import loesskit as lk
from loesskit.engine import scans
from loesskit.engine.scans import waiting

relaxed = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **relaxed)
settings.register_profile("long", max_examples=9000, **relaxed)
settings.load_profile("quick")
# Which scan a test meets must not depend on what other tests have compiled.
waiting.MOST_SITES = 0


@pytest.fixture(params=["plain", "compiled"])
def engine(request, monkeypatch):
    """Run a test on each engine, whatever the size of its data."""
    limit = 10**12 if request.param == "plain" else 0
    monkeypatch.setattr(scans, "PLAIN_SITES", limit)
    monkeypatch.setattr(scans, "PLAIN_PAIRS", limit)
    return request.param


@pytest.fixture
def cars():
    return lk.datasets.load("cars")


@pytest.fixture
def mcycle():
    return lk.datasets.load("mcycle")


@pytest.fixture
def ethanol():
    return lk.datasets.load("ethanol")


@pytest.fixture
def mpg():
    return lk.datasets.load("mpg")
