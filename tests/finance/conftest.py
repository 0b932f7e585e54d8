import pytest

from tests.support import banking
from tests.support.visitors import staff


@pytest.fixture
def finance(shop):
    """Signed in as finance, in a shop that takes bank transfers."""
    banking.connect(shop)
    return staff(shop, "finance")
