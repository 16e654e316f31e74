from contextlib import ExitStack
from functools import partial

import pytest

from tests.support.deployment import Deployment


@pytest.fixture
def deploy(tmp_path):
    with ExitStack() as exit_stack:
        yield partial(Deployment, tmp_path, exit_stack)
