"""Every argument of a recipe changes its translation, or is named in the report."""

import json

import albumentations as A
import pytest

import dali_lab as dl
from benchmarks.albumentations_import import CASES
from dali_lab.importers.recipes.base import TRANSLATIONS
from tests.helpers import flat, read_all

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# With the other arguments as they are in CASES, these change nothing in Albumentations either.
WITHOUT_EFFECT = {
    "RGBShift": "approximation noise_params noise_type spatial_mode",
    **dict.fromkeys(("Crop", "CenterCrop", "RandomCrop"), "border_mode fill fill_mask"),
    "PadIfNeeded": "pad_height_divisor pad_width_divisor padding",
    "Equalize": "mask_params",
    "OpticalDistortion": "keypoint_remapping_method",
    "AdditiveNoise": "approximation",
    "XYMasking": "mask_y_length",
    "ToRGB": "num_output_channels",
    "CropAndPad": "percent sample_independently",
    "Sharpen": "kernel_size sigma",
    "SafeRotate": "scale translate_percent translate_px rotate shear keep_ratio balanced_scale "
    "fit_output",
}


def changed(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, dict):
        return {key: changed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [changed(each) for each in value]
    return value + 2 if isinstance(value, int | float) else "other" if value else 1


def outcome(saved, folder):
    (folder / "recipe.json").write_text(json.dumps({"transform": saved}))
    try:
        recipe = dl.from_albumentations(folder / "recipe.json")
        sample = read_all([{"image": flat(240, 320), "boxes": [(1, 1, 9, 9)]}])
        return dl.Graph(recipe(sample)), list(recipe.report)
    except dl.GraphError as error:
        return str(error)


@pytest.mark.parametrize("name", CASES)
def test_each_argument_of_a_transform_counts(name, tmp_path):
    saved = getattr(A, name)(**CASES[name].args, p=1).to_dict_private()
    own = set(TRANSLATIONS[name].model_fields) - set(WITHOUT_EFFECT.get(name, "").split())
    before = outcome(saved, tmp_path)
    lost = [
        key
        for key in sorted(own & set(saved))
        if outcome(saved | {key: changed(saved[key])}, tmp_path) == before
        and key not in str(before[1])
    ]
    assert lost == []


def test_arguments_of_containers_are_named():
    recipe = A.Compose([A.HorizontalFlip()], additional_targets={"other": "image"})
    assert dl.from_albumentations(recipe).report[0].detail == "additional_targets is ignored"
