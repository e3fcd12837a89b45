// leakyImages: a SYCL program that forgets to free a scratch image in each of ten steps. SYCL's own pool
// would hide that, so run it in full mode: zemem run --check=full -- leakyImages
#include <cstdio>
#include <sycl/sycl.hpp>

constexpr std::size_t pixels = 64 * 64;

float* new_image(sycl::queue& queue) { return sycl::malloc_device<float>(pixels, queue); }

void step(sycl::queue& queue, float* image) {
  float* scratch = new_image(queue);
  queue.copy(image, scratch, pixels).wait();
}

int main() {
  sycl::queue queue(sycl::gpu_selector_v);
  float* image = new_image(queue);
  for (int count = 0; count < 10; ++count) step(queue, image);
  sycl::free(image, queue);
  std::puts("10 steps done");
}
