import os
import signal

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Tests leave the user's cache alone. Set MCMCDSL_CACHE to keep compiled code between runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "MCMCDSL_CACHE", os.environ.get("MCMCDSL_CACHE") or str(tmp_path_factory.mktemp("cache"))
        )
        yield


@pytest.fixture(autouse=True, scope="session")
def _interruptible():
    """A shell starts background jobs with Ctrl-C ignored, which the tests of interrupts would inherit."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)
