import pytest


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Here the quick suite tries both."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
