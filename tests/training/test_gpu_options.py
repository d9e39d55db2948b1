"""DALI's pipeline options, the decoder's share, and annotations on the GPU."""

import warnings

import numpy as np
import pytest
import torch
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.importers.pipelines.specs import stored_arguments
from dali_lab.runtime.compiler.backends import operators_of, verify
from dali_lab.runtime.dali_private import defined_graph, operator_of
from dali_lab.runtime.feeding import decoding
from dali_lab.runtime.loader import collating
from tests.helpers import assert_same_batch, exported, noise

SIDE = 330  # three such images fit in one MiB


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    for n in range(6):
        Image.fromarray(noise(SIDE, SIDE, n)).save(folder / f"{n}.png")
    boxes = [[(0, 0, SIDE, SIDE)] * n for n in range(6)]
    return [{"image": folder / f"{n}.png", "boxes": boxes[n], "labels": [n] * n} for n in range(6)]


@pytest.fixture(scope="module")
def module(records, tmp_path_factory):
    graph = dl.Graph(T.RandomResizedCrop(16)(dl.read(dl.from_records(records))))
    return exported(graph, tmp_path_factory.mktemp("export"))


@pytest.fixture(scope="module")
def make(module, records):
    defaults = {"data": records, "device": "cpu", "framework": "numpy"}
    return lambda **options: module.loader(2, **defaults | options)


def decoder_of(pipeline):
    """The name and the fixed arguments of the one decoder."""
    verify(pipeline)
    (decoder,) = (x for x in operators_of(pipeline) if "decoders" in operator_of(x).schema.Name())
    stored = stored_arguments(defined_graph(pipeline).instances)
    return operator_of(decoder).schema.Name(), stored[decoder.name].args


@pytest.mark.parametrize(
    "options",
    [
        {"prefetch_queue_depth": 1},
        {"prefetch_queue_depth": 5},
        {"exec_dynamic": False},
        {"exec_async": False, "exec_pipelined": False},
        {"output_ndim": [3, 2, 1, 0]},
    ],
    ids=str,
)
def test_pipeline_options_change_no_batch(make, options):
    plain, other = make(), make(**options)
    next(iter(plain)), next(iter(other))
    for one, two in zip([*plain, *plain], [*other, *other], strict=True):
        assert_same_batch(one, two)


def test_pipeline_options_reach_dali(module, make, records):
    pipeline = module.build(2, data=records, device="cpu", prefetch_queue_depth=5)
    assert pipeline.prefetch_queue_depth == 5
    with pytest.raises(RuntimeError, match="dimensions"):
        next(iter(make(output_ndim=[3, 3, 1, 0])))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"prefetch": 3}, TypeError, "'prefetch' is neither .* prefetch_queue_depth"),
        ({"cache": "disk"}, ValueError, "cache is None, 'gpu' or 'ram'"),
        ({"cache_size": 100}, ValueError, "needs cache='gpu'"),
        ({"cache": "gpu", "cache_size": 0}, ValueError, "at least 1"),
        ({"hw_decoder_load": 85}, ValueError, "from 0 to 1"),
    ],
)
def test_bad_options_raise_at_once(module, records, options, kind, message):
    for function in (module.build, module.loader):
        with pytest.raises(kind, match=message):
            function(2, data=records, device="cpu", **options)


def test_the_share_reaches_the_decoder(module, records, tmp_path):
    raw = dl.fn.decoders.image(dl.fn.readers.file(files=[str(records[0]["image"])])[0])
    raw_module = exported(dl.Graph(image=dl.fn.flip(raw)), tmp_path)
    for each, data in ((module, {"data": records}), (raw_module, {})):
        for given in (0.0, 0.5):
            pipeline = each.build(2, device="gpu", device_id=None, hw_decoder_load=given, **data)
            name, arguments = decoder_of(pipeline)
            assert (name, arguments["hw_decoder_load"]) == ("decoders__Image", given)
            assert arguments["jpeg_fancy_upsampling"]


def test_the_share_is_timed_once_for_a_data_set(module, records, tmp_path, monkeypatch):
    """The CPU stands in for the GPU, so both decoders are the same one."""
    monkeypatch.setenv("DALI_LAB_CACHE", str(tmp_path))
    data, timed, shares = module.open_data(records)._table, decoding.timed_share, []

    def on_the_cpu(records, _device, options):
        shares.append(timed(records, "cpu", options | {"device_id": None}))
        return shares[-1]

    monkeypatch.setattr(decoding, "timed_share", on_the_cpu)
    monkeypatch.setattr(decoding, "gpu_model", lambda _: "a model")
    for given in (None, None, 0.25):
        settings = decoding.Decoding("gpu", 0, hw_decoder_load=given)
        settings.choose_share(data, 2)
        assert settings.hw_decoder_load == (given or shares[0])
    (share,) = shares
    assert 0 <= share <= 1


def test_on_a_cpu_the_cache_warns_once_and_annotations_stay(make):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loader, plain = make(cache="gpu", annotations="gpu"), make()
        for one, other in zip([*loader, *loader], [*plain, *plain], strict=True):
            assert_same_batch(one, other)
    (warning,) = caught
    assert str(warning.message).startswith("cache='gpu' has no effect on the CPU.")


def test_the_objects_of_a_batch_move_to_a_device_as_one_tensor():
    rows = collating.PlannedOutput(np.zeros((6, 4), np.float32), np.array([1, 0, 5]))
    convert = collating.tensor_converter("torch", torch_device="meta")
    boxes = collating.collated(rows, range(3), False, convert)
    assert [(each.device.type, len(each)) for each in boxes] == [("meta", n) for n in (1, 0, 5)]
    assert [each.storage_offset() for each in boxes] == [0, 4, 4]


@pytest.mark.gpu
@pytest.mark.parametrize("cache", ["gpu", "ram"])
@pytest.mark.parametrize("cache_size", [1, None])
def test_cached_images_give_the_same_batches(make, cache, cache_size):
    plain, cached = make(device="gpu"), make(device="gpu", cache=cache, cache_size=cache_size)
    for one, other in zip([*plain, *plain, *plain], [*cached, *cached, *cached], strict=True):
        assert_same_batch(one, other)


@pytest.mark.gpu
@pytest.mark.parametrize("collate", ["list", "padded"])
def test_annotations_follow_the_images(make, collate):
    if not torch.cuda.is_available():
        pytest.skip("needs PyTorch for CUDA")
    options = {"device": "gpu", "framework": "torch", "collate": collate}
    for moved, plain in zip(make(annotations="gpu", **options), make(**options), strict=True):
        for one, other in zip(moved["boxes"], plain["boxes"], strict=True):
            assert one.device == moved["image"].device
            assert torch.equal(one.cpu(), other)
