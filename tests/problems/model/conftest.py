import pytest

import lehr


@pytest.fixture
def m():
    return lehr.Model()
