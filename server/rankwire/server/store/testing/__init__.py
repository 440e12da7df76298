"""The tests that every store must pass. Importing this needs `rankwire[testing]`."""

import pytest

pytest.register_assert_rewrite(f"{__name__}._suite", f"{__name__}._shared_suite")

from ._shared_suite import SharedStoreSuite  # noqa: E402
from ._suite import StoreSuite  # noqa: E402
from ._tools import contents, dump_of, reopen  # noqa: E402

__all__ = ["SharedStoreSuite", "StoreSuite", "contents", "dump_of", "reopen"]
