// libvectors.so: vectors on the device, with a C interface for python/running_sum.py.
#include <sycl/sycl.hpp>

namespace {

sycl::queue& queue() {
  static sycl::queue shared(sycl::gpu_selector_v, sycl::property::queue::in_order{});
  return shared;
}

}  // namespace

extern "C" float* vector_new(std::size_t count, float value) {
  float* vector = sycl::malloc_device<float>(count, queue());
  if (vector != nullptr) queue().fill(vector, value, count).wait();
  return vector;
}

extern "C" void vector_add(float* sum, const float* more, std::size_t count) {
  queue().parallel_for(count, [=](sycl::id<1> index) { sum[index] += more[index]; }).wait();
}

extern "C" float vector_first(const float* vector) {
  float first = 0;
  queue().copy(vector, &first, 1).wait();
  return first;
}

extern "C" void vector_free(float* vector) { sycl::free(vector, queue()); }
