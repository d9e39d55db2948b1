import os
import tempfile
from pathlib import Path

import pytest

from tests.remote.servers import NO_SERVER, Web, s3_server, weed_program


@pytest.fixture(scope="session")
def running_s3():
    if not weed_program():
        (pytest.fail if os.environ.get("DALI_LAB_NEEDS_S3") else pytest.skip)(NO_SERVER)
    # The path of a Unix socket must be short.
    with tempfile.TemporaryDirectory(prefix="s3-") as folder, s3_server(Path(folder)) as server:
        yield server


@pytest.fixture(scope="session")
def running_web(tmp_path_factory):
    return Web(tmp_path_factory.mktemp("web"))


@pytest.fixture
def s3(running_s3):
    running_s3.proxy.reset()
    return running_s3


@pytest.fixture
def web(running_web):
    running_web.proxy.reset()
    return running_web


@pytest.fixture(params=["s3", "web"])
def server(request):
    return request.getfixturevalue(request.param)
