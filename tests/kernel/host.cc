// Runs the gathering kernel on the host. Standard input has its arguments, and standard output
// gets its result. Each buffer has an allocation of its exact size, for the address sanitizer.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define __device__ static
#define __global__
static struct { unsigned x; } blockIdx, blockDim, threadIdx;

#include "gather.cu"

static long long next_number() {
  long long number;
  if (fread(&number, sizeof number, 1, stdin) != 1) abort();
  return number;
}

static void* next_buffer() {
  size_t size = next_number();
  void* buffer = malloc(size);
  if (fread(buffer, 1, size, stdin) != size) abort();
  return buffer;
}

int main() {
  long long samples = next_number(), tiles = next_number(), blocks = next_number();
  blockDim.x = next_number();
  size_t size = next_number();
  float* table = (float*)next_buffer();
  Image* images = (Image*)next_buffer();
  long long* starts = (long long*)next_buffer();
  Style* style = (Style*)next_buffer();
  for (long long n = 0; n < samples * tiles; n++) {
    if (images[n].pixels) images[n].pixels = (unsigned char*)next_buffer();
  }
  void* result = malloc(size);  // The sanitizer fills it with a pattern, so gaps show.
  for (blockIdx.x = 0; blockIdx.x < samples * blocks; blockIdx.x++) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; threadIdx.x++) {
      gather(table, images, starts, style, result, tiles, blocks);
    }
  }
  return fwrite(result, 1, size, stdout) != size;
}
