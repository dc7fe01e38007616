import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Tests leave the user's cache alone. Set MCMCDSL_CACHE to keep compiled code between runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "MCMCDSL_CACHE", os.environ.get("MCMCDSL_CACHE") or str(tmp_path_factory.mktemp("cache"))
        )
        yield
