"""Parquet files at URLs, and remote files that are lost during a run."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from pyarrow import feather

import dali_lab as dl
from tests.datasets import sets
from tests.helpers import noise

pytestmark = pytest.mark.xdist_group("remote")

PIXELS = np.array([noise(200, 200, number) for number in range(40)])


def table_of(rows):
    return pa.table({"image": [sets.encode(PIXELS[n]) for n in rows], "label": rows})


def loader_of(data, size=4, **options):
    return dl.Graph(dl.read(data)).loader(size, device="cpu", framework="numpy", **options)


def test_parquet_is_read_by_byte_ranges(server, tmp_path):
    pq.write_table(table_of(range(40)), tmp_path / "a.parquet", 4, compression=None)
    size, url = (tmp_path / "a.parquet").stat().st_size, server.serve(tmp_path)
    data = dl.open_dataset(url, storage_options=server.options, classes=[*map(str, range(40))])
    before = server.proxy.sent
    assert_array_equal(dl.Graph(dl.read(data)).run([21], device="cpu")["image"][0], PIXELS[21])
    assert server.proxy.sent - before < size / 3
    loader = loader_of(data)
    list(loader)
    before = server.proxy.sent
    for batch in loader:
        assert_array_equal(batch["image"], PIXELS[batch["labels"]])
    # Fetching ahead reaches into later epochs. A row group for each sample would be four times all.
    assert server.proxy.sent - before < 2 * size


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_compressed_tables(web, tmp_path, name):
    write = pq.write_table if name == "a.parquet" else feather.write_feather
    write(table_of(range(8)), tmp_path / name, compression="zstd")
    (batch,) = loader_of(dl.open_dataset(f"{web.serve(tmp_path)}/{name}"), 8)
    assert_array_equal(batch["image"], PIXELS[batch["labels"]])


@pytest.mark.parametrize("harm", ["is gone", "has changed"])
def test_a_lost_object_is_replaced(s3, tmp_path, harm):
    for part in range(5):
        table = table_of(range(8 * part, 8 * part + 8))
        pq.write_table(table, tmp_path / f"{part}.parquet", compression=None)
    url = s3.serve(tmp_path)
    loader = loader_of(
        dl.open_dataset(url, storage_options=s3.options, on_error="skip"), 1, shuffle=False
    )
    batches = iter(loader)
    next(batches)
    lost = f"{url}/4.parquet"
    s3.delete(lost) if harm == "is gone" else s3.write(lost, (tmp_path / "0.parquet").read_bytes())
    with pytest.warns(UserWarning, match=f"4.parquet.*{harm}") as caught:
        rest = [*batches, *loader]
    assert (len(caught), len(rest)) == (1, 79)
    assert {int(batch["labels"][0]) for batch in rest} == set(range(32))
    for batch in rest:
        assert_array_equal(batch["image"], PIXELS[batch["labels"]])
