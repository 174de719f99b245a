from contextlib import nullcontext

import addresses
import pytest
from hypothesis import HealthCheck, settings
from skimage import data

# Compiling for a new dtype or window takes longer than Hypothesis expects of an example.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def cam():
    return data.camera()


@pytest.fixture
def cat():
    return data.chelsea()


@pytest.fixture(autouse=True)
def check_addresses(request):
    # The tests of memory safety choose their mode themselves.
    wanted = request.config.getoption("--check-addresses") and "safety" not in request.path.name
    with addresses.checking() if wanted else nullcontext():
        yield
