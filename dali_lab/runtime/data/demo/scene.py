"""One street scene and its labels."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np
from PIL import Image

from .canvas import Canvas, Points
from .car import Car
from .light import DUSK, MORNING, NIGHT, NOON
from .store import SCENES
from .street import KERB, draw_street

CAR, PLATE = 1, 2

# A street takes longer to draw than its cars, so each serves five scenes.
STREETS = 40

# The two lengths share no factor, so sizes and lights mix.
_SIZES = [(480, 640), (432, 768), (512, 512), (400, 600), (640, 480), (384, 800), (360, 480)]
_LIGHTS = [NOON, DUSK, MORNING, NIGHT, NOON, MORNING, NIGHT, DUSK]


def blank_canvas(street: int) -> Canvas:
    random = Random(f"camera {street}")
    height, width = size = _SIZES[street % len(_SIZES)]
    eye = (random.uniform(-2, 2), random.uniform(2.1, 2.9), 0)
    focal = math.sqrt(height * width) * random.uniform(0.95, 1.1)
    return Canvas(size, eye, random.uniform(-0.2, 0.2), focal, height * random.uniform(0.4, 0.47))


def place_cars(canvas: Canvas, index: int) -> list[Car]:
    """Cars that are wholly in view and do not hide each other."""
    random = Random(f"cars {index}")
    height, width = canvas.height, canvas.width
    cars: list[Car] = []
    wanted, tries = random.choice([1, 2, 3, 3, 4, 4]), 0
    while not cars or (len(cars) < wanted and tries < 16):
        tries += bool(cars)
        x = random.choice([-3.8, 0, 3.8]) + random.uniform(-0.5, 0.5)
        z = random.uniform(7.5, 15) if cars else random.uniform(5, 7.5)
        # The lead car may be turning; the rest keep to their lanes.
        yaw = random.uniform(-0.08, 0.08) if cars else random.uniform(-0.5, 0.5)
        if abs(x + 4.2 * math.sin(yaw)) > KERB - 1.2:
            continue
        car = Car(canvas, random, x, z, yaw)
        in_view = (car.box[:2] > 6).all() and (car.box[2:] < (width - 6, height - 6)).all()
        faces_us = abs(car.eye[0]) < 0.9 * abs(car.eye[2])
        if in_view and faces_us and all(_apart(car.box, other.box) for other in cars):
            cars.append(car)
    return cars


def draw_scenes(street: int) -> Iterator[tuple[int, Image.Image, list[dict[str, Any]]]]:
    """Each scene of a street: its index, picture, and COCO annotations without ids."""
    backdrop, light = blank_canvas(street), _LIGHTS[street % len(_LIGHTS)]
    draw_street(backdrop, light, Random(f"street {street}"))
    for index in range(street, SCENES, STREETS):
        canvas = backdrop.copy()
        cars = place_cars(canvas, index)
        for car in cars:
            car.draw_shadow(light)
        objects = []
        for car in cars:
            car.draw(light)
            outline = _annotation(CAR, car.parts, car.box[[[0, 1], [2, 1], [2, 3], [0, 3]]])
            objects.append(outline | {"keypoints": _flat(car.keypoints())})
            objects.append(_annotation(PLATE, [car.plate], car.plate) | {"text": car.number})
        yield index, canvas.finish(), objects


def _apart(a: Points, b: Points) -> bool:
    return bool((a[:2] > b[2:] + 4).any() or (b[:2] > a[2:] + 4).any())


def _flat(points: Points) -> list[float]:
    return [round(value, 2) for value in points.ravel().tolist()]


def _annotation(category: int, parts: list[Points], quad: Points) -> dict[str, Any]:
    points = np.concatenate(parts).round(2)
    box = np.array([points.min(0), np.ptp(points, axis=0)])
    return {
        "category_id": category,
        "bbox": _flat(box),
        "iscrowd": 0,
        "quad": _flat(quad),
        "segmentation": [_flat(part) for part in parts],
    }
