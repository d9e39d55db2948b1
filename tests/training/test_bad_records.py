"""Files that are lost or damaged during a run."""

import io
import json
import subprocess
import sys
import tarfile
import warnings
from contextlib import contextmanager

import numpy as np
import pytest

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.loader.roster import aligned
from tests.datasets import sets
from tests.derived.videos import write_video
from tests.helpers import exported, flat

COUNT = 40
HARMS = {
    "the file is gone": lambda path: path.unlink(),
    "the file is cut short": lambda path: path.write_bytes(path.read_bytes()[:40]),
    "cannot be decoded": lambda path: path.write_bytes(bytes(path.stat().st_size)),
}


def picture(number):
    """Its level tells which record it is."""
    return sets.encode(flat(8, 8, 5 * number))


@pytest.fixture
def files(tmp_path):
    return [sets.put(tmp_path / f"data/{n // 20}/{n:02}.png", picture(n)) for n in range(COUNT)]


def loader_of(root, steps=(), on_error="skip", size=4, **options):
    sample = dl.read(dl.open_dataset(root, on_error=on_error))
    graph = dl.Graph(T.Compose(list(steps))(sample) if steps else sample)
    return graph.loader(size, device="cpu", framework="numpy", **options)


def numbers(batches):
    return [int(image[0, 0, 0]) // 5 for batch in batches for image in batch["image"]]


@contextmanager
def reports():
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield (messages := [])
    messages += [str(each.message) for each in caught]


@pytest.mark.parametrize("harm", HARMS)
def test_a_bad_file_is_replaced_and_reported_once(files, tmp_path, harm):
    loader = loader_of(tmp_path / "data", shuffle=False)
    batches = iter(loader)
    first = [next(batches)]
    HARMS[harm](files[30])
    with reports() as messages:
        epochs = [[*first, *batches], *(list(loader) for _ in range(3))]
    (message,) = messages
    assert message.startswith(f"{files[30]}: the image of record 30 (1/30.png)")
    assert harm in message
    for epoch in epochs:
        seen = numbers(epoch)
        assert seen == [index for batch in epoch for index in batch["index"]]
        assert [x for batch in epoch for x in batch["labels"]] == [n // 20 for n in seen]
        assert seen.pop(30) != 30
        assert seen == [n for n in range(COUNT) if n != 30]
    assert len({numbers(epoch)[30] for epoch in epochs}) > 1


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("steps", [[], [T.GaussianNoise(stddev=1)]])
def test_without_skip_the_error_names_the_file(files, tmp_path, harm, steps):
    batches = iter(loader_of(tmp_path / "data", steps, "raise", shuffle=False))
    next(batches)
    HARMS[harm](files[30])
    with pytest.raises(dl.DataError, match=r"1/30\.png"):
        list(batches)


@pytest.mark.parametrize("harm", HARMS)
def test_a_pipeline_from_build_names_the_file(files, tmp_path, harm):
    module = exported(dl.Graph(dl.read(dl.open_dataset(tmp_path / "data"))), tmp_path)
    pipeline = module.build(4, device="cpu", shuffle=False)
    pipeline.run()
    HARMS[harm](files[30])
    with pytest.raises(RuntimeError, match=rf"1/30\.png.*{harm}"):
        [pipeline.run() for _ in range(9)]


def test_a_pipeline_with_dalis_random_operators_goes_on(files, tmp_path):
    batches = iter(loader_of(tmp_path / "data", [T.GaussianNoise(stddev=1)], shuffle=False))
    next(batches)
    files[30].unlink()
    with pytest.warns(UserWarning, match="30.png"):
        seen = [index for batch in batches for index in batch["index"]]
    assert seen.pop(26) != 30
    assert seen == [n for n in range(4, COUNT) if n != 30]


@pytest.mark.parametrize("partners", ["all", "recent"])
def test_a_bad_partner_is_replaced(files, tmp_path, partners):
    sample = dl.read(dl.open_dataset(tmp_path / "data", on_error="skip"), ["image", "sources"])
    mixed = T.Mosaic(16, partners=partners)(sample)
    loader = dl.Graph(mixed).loader(4, device="cpu", framework="numpy")
    list(loader)
    loader.set_epoch(5)
    for file, harm in zip(files[10:], HARMS.values(), strict=False):
        harm(file)
    with reports() as messages:
        _, batches = list(loader), list(loader)
    assert len(messages) == 3
    assert len(batches) == 10
    for batch in batches:
        for image, sources in zip(batch["image"], batch["sources"], strict=True):
            assert not {10, 11, 12} & {*sources}
            assert np.isin(5 * sources, image).any()
            assert not np.isin([50, 55, 60], image[::8, ::8]).any()


_RESUMED = """
import json, sys, warnings
import dali_lab as dl
warnings.simplefilter("ignore")
data = dl.open_dataset(sys.argv[1], on_error="skip")
loader = dl.Graph(dl.read(data)).loader(4, device="cpu", framework="numpy")
loader.load_state_dict(json.load(sys.stdin))
seen = [int(x[0, 0, 0]) // 5 for _ in "ab" for batch in loader for x in batch["image"]]
print(json.dumps([len(data), seen, loader.state_dict()]))
"""


def test_a_new_process_goes_on_from_the_checkpoint(files, tmp_path):
    order = numbers(loader_of(tmp_path / "data", seed=3))
    loader = loader_of(tmp_path / "data", seed=3)
    batches = iter(loader)
    next(batches)
    # The run meets the first before its checkpoint, and the others only after it.
    for place, harm in zip((17, 33, 38), HARMS.values(), strict=True):
        harm(files[order[place]])
    with reports():
        for _ in range(4):
            next(batches)
        state = json.dumps(loader.state_dict())
        expected = numbers([*batches, *loader])
    command = [sys.executable, "-c", _RESUMED, tmp_path / "data"]
    done = subprocess.run(command, input=state, capture_output=True, text=True, check=True)
    count, seen, later = json.loads(done.stdout)
    assert (count, seen) == (37, expected)
    assert [n for n in range(20) if seen[n] != order[20 + n]] == [13, 18]
    with reports():
        again = loader_of(tmp_path / "data")
        again.load_state_dict(later)
        assert numbers(again) == numbers(loader)


@pytest.mark.parametrize("change", ["renamed", "repainted", "added"])
def test_a_checkpoint_of_other_data_is_still_refused(files, tmp_path, change):
    state = loader_of(tmp_path / "data").state_dict()
    if change == "renamed":
        files[3].rename(files[3].with_stem("new"))
    elif change == "added":
        sets.put(files[3].with_stem("new"), picture(0))
    else:
        for file in files:
            file.write_bytes(picture(41))
    with pytest.raises(ValueError, match="saved with other images"):
        loader_of(tmp_path / "data").load_state_dict(state)


def test_lost_records_are_found_among_many_with_the_same_code():
    rng = np.random.default_rng(1)
    old = rng.integers(2**16, size=200_000).astype(np.uint16)
    kept = np.ones(len(old), bool)
    kept[[0, -1, *rng.integers(len(old), size=50)]] = kept[1000:90_000] = False
    assert (aligned(old, old[kept]) == np.where(kept, kept.cumsum() - 1, -1)).all()


@pytest.mark.parametrize(
    ("options", "lost", "stops"),
    [({}, 10, False), ({}, 11, True), ({"max_bad": 0}, 1, True), ({"max_bad": 0.5}, 20, False)],
)
def test_the_run_stops_past_a_share_of_bad_records(files, tmp_path, options, lost, stops):
    loader = loader_of(tmp_path / "data", size=20, **options)
    list(loader)
    loader.set_epoch(3)
    for file in files[:lost]:
        file.unlink()
    with reports():
        if stops:
            with pytest.raises(dl.DataError, match=r"40 records have gone bad.*max_bad.*png"):
                list(loader)
        else:
            assert min(numbers(loader)) == lost


def test_one_of_several_shards_goes_by_its_own_records(files, tmp_path):
    options = {"shard_id": 0, "num_shards": 2, "shuffle": False, "max_bad": 0.4}
    loader = loader_of(tmp_path / "data", size=20, **options)
    list(loader)
    loader.set_epoch(3)
    for file in files[:24:2]:
        file.unlink()
    with reports(), pytest.raises(dl.DataError, match="12 of this shard's 20 records"):
        list(loader)


@pytest.mark.parametrize("on_error", ["skip", "raise"])
@pytest.mark.parametrize("harm", list(HARMS)[:2])
def test_a_lost_shard_is_reported_once(tmp_path, harm, on_error):
    for shard in range(5):
        with tarfile.open(tmp_path / f"shard-{shard}.tar", "w") as tar:
            for number in range(8 * shard, 8 * shard + 8):
                member = tarfile.TarInfo(f"{number:02}.png")
                member.size = len(data := picture(number))
                tar.addfile(member, io.BytesIO(data))
    loader = loader_of(tmp_path, on_error=on_error, shuffle=False)
    batches = iter(loader)
    next(batches)
    HARMS[harm](tmp_path / "shard-4.tar")
    if on_error == "raise":
        with pytest.raises(dl.DataError, match=r"shard-4\.tar"):
            list(batches)
        return
    with reports() as messages:
        rest, following = numbers(batches), numbers(loader)
    (message,) = messages
    assert "shard-4.tar" in message
    assert (rest[:28], following[:32]) == (list(range(4, 32)), list(range(32)))
    assert (len(rest), len(following), max(rest + following)) == (36, 40, 31)


@pytest.mark.parametrize("way", ["tiles", "clips", "cache"])
def test_derived_records_of_a_lost_image_are_reported_once(files, tmp_path, way):
    data = dl.open_dataset(tmp_path / "data", on_error="skip")
    data = {
        "tiles": lambda: data.tiles(4, overlap=0),
        "clips": lambda: data.clips(2, stride=1),
        "cache": lambda: data,
    }[way]()
    options = {"cache": "ram"} if way == "cache" else {}
    graph = dl.Graph(dl.read(data, ["image"]))
    loader = graph.loader(4, device="cpu", framework="numpy", shuffle=False, **options)
    batches = iter(loader)
    seen = [next(batches)["image"]]
    files[35].unlink()
    with reports() as messages:
        seen += [batch["image"] for batch in batches]
    (message,) = messages
    assert "35.png" in message
    assert len(images := np.concatenate(seen)) == len(data)
    assert set(range(0, 200, 5)) - {*np.unique(images)} == {175}


def test_edited_labels_are_still_used_and_a_broken_file_of_labels_ends_no_run(tmp_path):
    sets.WRITERS["yolo"](tmp_path)
    loader = loader_of(tmp_path, size=1, shuffle=False)
    list(loader)
    for text in ("0 0.5 0.5 0.5 0.5\n", "0 0.5 0."):
        next(tmp_path.rglob("a.txt")).write_text(text)
        with reports():
            batches = list(loader)
        assert (len(batches), batches[0]["boxes"][0].tolist()) == (3, [[20, 10, 60, 30]])


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("kind", ["video", "mask"])
def test_a_lost_video_or_mask_is_replaced_too(tmp_path, kind, harm):
    for n in range(COUNT):
        if kind == "video":
            write_video(tmp_path / f"data/{n:02}.mp4", 2)
        else:
            sets.put(tmp_path / f"data/images/{n:02}.png", picture(n))
            sets.put(tmp_path / f"data/masks/{n:02}.png", sets.encode(np.eye(8, dtype=np.uint8)))
    data = dl.open_dataset(tmp_path / "data", on_error="skip")
    graph = dl.Graph(T.Resize(8)(dl.read(data.clips(2) if kind == "video" else data)))
    batches = iter(graph.loader(4, device="cpu", framework="numpy", shuffle=False))
    seen = [*next(batches)["index"]]
    HARMS[harm](lost := tmp_path / "data" / ("35.mp4" if kind == "video" else "masks/35.png"))
    with reports() as messages:
        seen += [n for batch in batches for n in batch["index"]]
    (message,) = messages
    assert lost.name in message
    assert (len(seen), {*range(COUNT)} - {*seen}) == (COUNT, {35})
