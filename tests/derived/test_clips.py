"""Clips from videos and from folders of frames."""

import numpy as np
import pytest
from PIL import Image

import dali_lab as dl
from dali_lab import transforms as T
from dali_lab.runtime.feeding.videos import dali_decodes, decoded_by_dali
from dali_lab.runtime.loader.comparing import as_planes, difference_between
from tests.derived.videos import CODECS, all_frames, frame_of, write_video
from tests.helpers import exported, gpu_form

ON_HOST = {"device": "cpu", "framework": "numpy", "shuffle": False}


@pytest.mark.parametrize("kind", CODECS)
def test_frames_are_those_of_decoding_from_the_start(kind, tmp_path):
    path = write_video(tmp_path / kind, kind=kind)
    clips, whole = dl.open_dataset(path).clips(3, step=2, stride=1), all_frames(path)
    assert (len(whole), len(clips)) == (40, 36)
    graph = dl.Graph(dl.read(clips))
    assert any("Video" in name and device == "mixed" for name, device in gpu_form(graph))
    found = np.concatenate([batch["image"] for batch in graph.loader(6, **ON_HOST)])
    np.testing.assert_array_equal(found, [whole[n : n + 5 : 2] for n in range(36)])
    np.testing.assert_array_equal(graph.run([17])["image"][0], whole[17:22:2])
    assert clips[17]["frames"].tolist() == [17, 19, 21]


def test_dalis_decoder_numbers_the_frames_alike(tmp_path):
    """Of the codecs here, its CPU back end has only VP9."""
    table = dl.open_dataset(write_video(tmp_path / "a.webm", kind="vp9.webm")).clips(3, 4)._table
    clips = table.rows(np.arange(3), ["image"])["image data"]
    for clip, found in zip(clips, decoded_by_dali(clips, "cpu", None), strict=True):
        for pair in zip(clip.read(), found, strict=True):
            assert not difference_between(*(as_planes(x, "HWC") for x in pair), True)
        assert difference_between(*(as_planes(x, "HWC") for x in (clip.read()[0], found[1])), True)


@pytest.mark.gpu
@pytest.mark.parametrize("kind", CODECS)
def test_a_gpu_gives_the_same_frames(kind, tmp_path):
    path = write_video(tmp_path / kind, kind=kind)
    graph = dl.Graph(dl.read(dl.open_dataset(path).clips(4, stride=3)))
    batch = next(iter(graph.loader(12, **ON_HOST | {"device": "gpu"})))
    wanted = [all_frames(path)[n : n + 4] for n in range(0, 36, 3)]
    assert np.abs(batch["image"].astype(int) - wanted).mean((2, 3, 4)).max() < 2


def test_a_phones_video_is_turned_upright(tmp_path):
    path = write_video(tmp_path / "a.mp4", 4, rotation=90)
    graph = dl.Graph(dl.read(dl.open_dataset(path).clips(4)))
    np.testing.assert_array_equal(graph.run()["image"][0], np.rot90(all_frames(path), 1, (1, 2)))
    assert not dali_decodes(dl.open_dataset(path)._table)
    assert dali_decodes(dl.open_dataset(write_video(tmp_path / "b.mp4", 4))._table)


def test_class_folders_label_the_clips_and_all_frames_share_the_draws(tmp_path):
    for name in ("train/run/a", "train/run/b", "train/walk/c", "val/jump/d"):
        write_video(tmp_path / f"data/{name}.mp4", 8)
    videos = dl.open_dataset(tmp_path / "data", split="train")
    assert videos.classes == {0: "jump", 1: "run", 2: "walk"}
    with pytest.raises(dl.GraphError, match=r"data\.clips"):
        dl.read(videos)
    clips = videos.clips(4)
    assert set(clips.split(0.6)[0].files).isdisjoint(clips.split(0.6)[1].files)
    assert "<img" in clips._repr_html_()
    steps = T.Compose([T.RandomCrop(32), T.Flip(p=0.5), T.ToTensor()])
    graph = dl.Graph(steps(dl.read(clips, ["image", "labels", "matrix"])))
    batch = next(iter(exported(graph, tmp_path).loader(6, **ON_HOST)))
    assert batch["labels"].tolist() == [1, 1, 1, 1, 2, 2]
    whole = all_frames(tmp_path / "data/train/run/a.mp4")
    for number, (clip, matrix) in enumerate(zip(batch["image"], batch["matrix"], strict=True)):
        left, top, right, bottom = dl.to_source(np.array([0, 0, 32, 32]), matrix).astype(int)
        wanted = whole[number % 2 * 4 :][:4, top:bottom, left:right][:, :, :: int(matrix[0, 0])]
        np.testing.assert_allclose(clip * 255, wanted.transpose(0, 3, 1, 2), atol=1e-3)


@pytest.mark.parametrize("size", [(20, 24), (40, 12), (100, 140)])
@pytest.mark.parametrize(
    "then",
    [[], [T.ToTensor()], [T.ToTensor(), T.Normalize(mean=(0.1, 0.2, 0.3), std=(0.2, 0.4, 0.8))]],
)
def test_a_resized_clip_has_the_frames_that_pillow_gives(size, then, tmp_path):
    whole = all_frames(path := write_video(tmp_path / "a.mp4", 8))
    steps = T.Compose([T.RandomResizedCrop(size, scale=(0.5, 1)), T.Flip(p=0.5), *then])
    graph = dl.Graph(steps(dl.read(dl.open_dataset(path).clips(4), ["image", "matrix"])))
    assert [name for name, _ in gpu_form(graph)].count("Resize") == 1
    for batch in (graph.run([0, 1]), next(iter(graph.loader(2, **ON_HOST)))):
        for number, (clip, matrix) in enumerate(zip(batch["image"], batch["matrix"], strict=True)):
            box = dl.to_source(np.array([0, 0, *size[::-1]]), matrix).clip(0).round(3).tolist()
            frames = map(Image.fromarray, whole[4 * number :][:4])
            wanted = np.array([x.resize(size[::-1], Image.BILINEAR, box) for x in frames])
            found = clip.transpose(0, 2, 3, 1) if then else clip / 255
            found = 255 * (found * (0.2, 0.4, 0.8) + (0.1, 0.2, 0.3) if then[1:] else found)
            errors = found[:, :, :: int(np.sign(matrix[0, 0]))] - wanted
            assert np.abs(errors[:, 1:-1, 1:-1]).max() <= 2.01


@pytest.mark.parametrize("damage", ["empty", "cut", "text", "playlist"])
def test_a_bad_video_is_named_or_skipped(damage, tmp_path):
    whole = write_video(tmp_path / "good.mp4", 8).read_bytes()
    playlist = b"ffconcat version 1.0\nfile good.mp4\n"
    content = {"empty": b"", "cut": whole[: len(whole) // 2], "text": b"hi", "playlist": playlist}
    (tmp_path / "bad.mp4").write_bytes(content[damage])
    clips = dl.open_dataset(tmp_path).clips(4)
    assert [each.file for each in clips.problems] == [str(tmp_path / "bad.mp4")]
    with pytest.raises(dl.DataError, match=r"bad\.mp4: the video is unreadable"):
        list(dl.Graph(dl.read(clips)).loader(1, device="cpu"))
    with pytest.warns(UserWarning, match="skipped 1"):
        assert dl.open_dataset(tmp_path, on_error="skip").clips(4).files == ["good.mp4"] * 2


def write_frames(folder, numbers, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.fromarray(frame_of(number)).save(folder / name.format(number))


def test_frames_go_by_their_numbers_and_no_clip_spans_a_gap(tmp_path):
    write_frames(tmp_path / "run/a", [*range(7, 13), *range(20, 24)], "frame_{}.png")
    write_frames(tmp_path / "walk/b", range(3))
    write_frames(tmp_path / "walk/c", range(2))
    with pytest.warns(UserWarning, match="1 sequence of under 3 frames"):
        clips = dl.open_dataset(tmp_path).clips(3)
    graph = dl.Graph(T.Crop(crop=(40, 90), crop_pos_x=0, crop_pos_y=0)(dl.read(clips)))
    wanted = [[frame_of(start + n)[:40, :90] for n in range(3)] for start in (7, 10, 20, 0)]
    for batch in (
        graph.run(),
        *(next(iter(graph.loader(4, cache=x, **ON_HOST))) for x in (None, "ram")),
    ):
        np.testing.assert_array_equal(batch["image"], wanted)
        assert list(batch["labels"]) == [0, 0, 0, 1]
    Image.new("RGB", (5, 5)).save(tmp_path / "walk/b/3.png")
    with pytest.raises(dl.DataError, match=r"b/3\.png are of one sequence, but differ in size"):
        dl.open_dataset(tmp_path).clips(3)


@pytest.fixture
def mot(tmp_path):
    for sequence in (tmp_path / "MOT17/train/MOT17-02", tmp_path / "MOT17/train/MOT17-04"):
        write_frames(sequence / "img1", range(1, 9), "{:06}.png")
        lines = [f"{n},7,{2 * n},16,8,32,1,1,1.0" for n in range(1, 9)]
        lines += ["2,9,-20,0,30,10,1,3,0.5", "3,5,50,50,5,5,0,8,1"]
        (sequence / "gt").mkdir()
        (sequence / "gt/gt.txt").write_text("\r\n".join(lines))
    return dl.open_dataset(tmp_path / "MOT17")


@pytest.mark.filterwarnings("error")
def test_each_frame_has_its_boxes_and_tracks(mot):
    assert mot.classes == {1: "pedestrian", 3: "car"}
    clips = mot.clips(4)
    assert len(clips) == 4
    assert clips[0]["object_frame"].tolist() == [0, 1, 1, 2, 3]
    assert clips[0]["object_track"].tolist() == [7, 7, 9, 7, 7]
    graph = dl.Graph(T.Compose([T.Flip(p=0.5), T.Pad(left=(0, 9))])(dl.read(clips)))
    for batch in graph.loader(1, **ON_HOST):
        own = batch["object_track"][0] == 7
        for box, number in zip(batch["boxes"][0][own], batch["object_frame"][0][own], strict=True):
            rows, columns = (batch["image"][0][number] == 255).all(-1).nonzero()
            assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    with pytest.raises(dl.GraphError, match="track ids"):
        T.MixUp(1)(dl.read(clips))


def test_a_wire_has_the_whole_clip(mot):
    sample = dl.read(mot.clips(4), ["image"])
    backwards = T.Flip()(sample.replace(image=sample.image[::-1]))
    dark = T.When(lambda s: dl.fn.reductions.max(s.image[:, 0, 0, 0]) < 40, T.Resize((8, 8)))
    batch = dl.Graph(dark(backwards)).run([0, 1])
    assert batch["image"][0].shape == (4, 8, 8, 3)
    np.testing.assert_array_equal(batch["image"][1], [frame_of(n)[:, ::-1] for n in (8, 7, 6, 5)])
