"""URLs that are made from an earlier one equal those that botocore signs. No host is contacted."""

from datetime import datetime
from urllib.parse import parse_qs, urlsplit

import pytest
from aiobotocore.config import AioConfig
from aiobotocore.session import get_session
from botocore import UNSIGNED, auth
from fsspec.asyn import get_loop, sync

from dali_lab.runtime.data.storage.remote.s3_signing import UrlSigner

KEYS = {"aws_access_key_id": "AKIAOFTHETESTS", "aws_secret_access_key": "a/secret+key"}
CLIENTS = {
    "aws": {},
    "with a token": {"aws_session_token": "a/token+with=signs"},
    "with a port and a path": {"endpoint_url": "http://127.0.0.1:9/below"},
    "public": {"config": AioConfig(signature_version=UNSIGNED)},
}


@pytest.mark.parametrize("kind", CLIENTS)
@pytest.mark.parametrize("key", ["b.jpg", "a b/c+d%20&é?.jpg", "a//./b~(1).jpg"])
def test_a_url_is_the_one_that_botocore_signs_at_the_same_time(kind, key, monkeypatch):
    options = {"region_name": "eu-west-1", "config": AioConfig(signature_version="s3v4")}

    async def both():
        async with get_session().create_client("s3", **KEYS, **options | CLIENTS[kind]) as client:
            signer = UrlSigner(client, "lab")
            first = await signer.url_of("images/a.jpg")
            assert signer.signer
            for date in parse_qs(urlsplit(first).query).get("X-Amz-Date", ()):
                then = datetime.strptime(date, auth.SIGV4_TIMESTAMP)
                monkeypatch.setattr(auth, "get_current_datetime", lambda then=then: then)
            theirs = client.generate_presigned_url("get_object", {"Bucket": "lab", "Key": key})
            return await signer.url_of(key), await theirs

    ours, theirs = sync(get_loop(), both)
    assert ours == theirs
