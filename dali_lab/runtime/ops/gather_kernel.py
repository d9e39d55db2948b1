"""The CUDA kernel that makes a batch of mosaics from decoded images, and its launch."""

from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from nvidia.dali.tensors import TensorGPU, TensorListGPU

THREADS_A_BLOCK = 256

# A C++ compiler takes this source too, so that tests can run it on the host.
GATHER_SOURCE = r"""
// Each matrix is 2x3, and maps a point of the result.
struct Sample { float width, height, to_canvas[6], sixths, saturation, value; };
struct Tile { float left, top, right, bottom, to_image[6]; };
struct Image { const unsigned char* pixels; long long height, width; };
struct Style { float fill[3], mean[3], scale[3], shifts_hsv, normalizes; };

__device__ float clamped(float x, float low, float high) {
  return fminf(fmaxf(x, low), high);
}

// Interpolates linearly, and repeats the image's edge. Pixel centres lie at +0.5.
__device__ void sample_image(Image image, float x, float y, float* rgb) {
  x = clamped(x - 0.5f, 0, image.width - 1);
  y = clamped(y - 0.5f, 0, image.height - 1);
  long long left = (long long)x, top = (long long)y;
  const unsigned char* upper = image.pixels + (top * image.width + left) * 3;
  const unsigned char* lower = upper + (top + 1 < image.height ? image.width * 3 : 0);
  int next = left + 1 < image.width ? 3 : 0;
  x -= left;
  y -= top;
  for (int c = 0; c < 3; c++) {
    float above = upper[c] + x * (upper[c + next] - upper[c]);
    float below = lower[c] + x * (lower[c + next] - lower[c]);
    rgb[c] = floorf(above + y * (below - above) + 0.5f);
  }
}

__device__ void shift_hsv(const Sample& sample, float* rgb) {
  float top = fmaxf(fmaxf(rgb[0], rgb[1]), rgb[2]);
  float chroma = top - fminf(fminf(rgb[0], rgb[1]), rgb[2]);
  float value = fminf(top * sample.value, 255), hue = 0, saturation = 0;
  if (chroma > 0) {
    hue = top == rgb[0]   ? (rgb[1] - rgb[2]) / chroma
          : top == rgb[1] ? (rgb[2] - rgb[0]) / chroma + 2
                          : (rgb[0] - rgb[1]) / chroma + 4;
    saturation = fminf(chroma / top * sample.saturation, 1);
  }
  for (int c = 0; c < 3; c++) {
    float place = hue + sample.sixths + 5 - 2 * c;
    place -= 6 * floorf(place / 6);
    float depth = clamped(fminf(place, 4 - place), 0, 1);
    rgb[c] = floorf(value * (1 - saturation * depth) + 0.5f);
  }
}

// One thread makes one pixel. Each sample's row of `table` is a Sample and its Tiles.
// `starts` has the place in `result` of each sample's first number.
extern "C" __global__ void gather(const float* table, const Image* images,
                                  const long long* starts, const Style* style,
                                  void* result, int tiles, int blocks_a_sample) {
  long long number = blockIdx.x / blocks_a_sample;
  long long block = blockIdx.x % blocks_a_sample;
  long long pixel = block * blockDim.x + threadIdx.x;
  table += number * (sizeof(Sample) + tiles * sizeof(Tile)) / sizeof(float);
  const Sample& sample = *(const Sample*)table;
  const Tile* own = (const Tile*)(&sample + 1);
  unsigned width = (unsigned)sample.width;
  long long area = width * (long long)sample.height;
  if (pixel >= area) return;

  float x = (unsigned)pixel % width + 0.5f, y = (unsigned)pixel / width + 0.5f;
  const float* m = sample.to_canvas;
  float u = m[0] * x + m[1] * y + m[2], v = m[3] * x + m[4] * y + m[5];
  float rgb[3] = {style->fill[0], style->fill[1], style->fill[2]};
  for (int n = tiles - 1; n >= 0; n--) {
    const Tile& tile = own[n];
    const Image& image = images[number * tiles + n];
    if (image.pixels && u >= tile.left && u < tile.right && v >= tile.top &&
        v < tile.bottom) {
      m = tile.to_image;
      sample_image(image, m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5], rgb);
      break;
    }
  }
  if (style->shifts_hsv) shift_hsv(sample, rgb);
  for (int c = 0; c < 3; c++) {
    if (style->normalizes) {
      float level = (rgb[c] - style->mean[c]) * style->scale[c];
      ((float*)result)[starts[number] + c * area + pixel] = level;
    } else {
      ((unsigned char*)result)[starts[number] + pixel * 3 + c] = (unsigned char)rgb[c];
    }
  }
}
"""


class GatherKernel:
    """Runs the kernel through CuPy, on a stream of its own."""

    def __init__(self, device_id: int | None) -> None:
        self.device_id, self.stream = device_id, None
        self.kernel: Any = None

    def run(
        self,
        inputs: list[NDArray[Any]],
        numbers: tuple[int, int],
        shapes: list[tuple[int, ...]],
        dtype: str,
        layout: str,
    ) -> Any:
        """`inputs` and `numbers` are the kernel's arguments before and after its
        result, which holds samples of these shapes. The result is complete on return,
        so the images may leave the pool, and DALI may copy it on any stream."""
        cupy, sizes = import_module("cupy"), np.prod(shapes, axis=1)
        with cupy.cuda.Device(self.device_id):
            self.kernel = self.kernel or cupy.RawKernel(GATHER_SOURCE, "gather")
            self.stream = stream = self.stream or cupy.cuda.Stream(non_blocking=True)
            with stream:
                flat = cupy.empty(int(sizes.sum()), dtype)
                arguments = *map(cupy.asarray, inputs), flat, *map(np.int32, numbers)
                self.kernel((numbers[1] * len(shapes),), (THREADS_A_BLOCK,), arguments)
                stream.synchronize()
                if len(set(shapes)) == 1:
                    whole = flat.reshape(len(shapes), *shapes[0])
                    return TensorListGPU(whole, layout, device_id=self.device_id)
                parts = zip(sizes.cumsum().tolist(), sizes.tolist(), shapes, strict=True)
                samples = [flat[end - size : end].reshape(x) for end, size, x in parts]
                tensors = [TensorGPU(x, layout, device_id=self.device_id) for x in samples]
                return TensorListGPU(tensors, layout)
