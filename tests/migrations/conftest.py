from tests.release.conftest import empty

__all__ = ["empty"]
