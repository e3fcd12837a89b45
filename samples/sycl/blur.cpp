// blur: a SYCL program whose kernel reads one element past the end of its input, and so seems to work.
// Build it with icpx -fsycl -O2 -g blur.cpp -o blur, and run zemem check --simulate -- ./blur
#include <sycl/sycl.hpp>

constexpr std::size_t pixels = 1000;

int main() {
  sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order{});
  float* image = sycl::malloc_device<float>(pixels, queue);
  float* blurred = sycl::malloc_device<float>(pixels, queue);
  queue.fill(image, 1.0F, pixels);
  queue.parallel_for(pixels, [=](std::size_t i) {
    blurred[i] = (image[i] + image[i + 1]) / 2;  // the last pixel has no right neighbour
  });
  queue.wait();
  sycl::free(blurred, queue);
  sycl::free(image, queue);
}
