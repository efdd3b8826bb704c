from tests.e2e.models.conftest import ask, open_model, server  # noqa: F401
