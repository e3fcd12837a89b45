// usm_and_buffers [--large]: a correct SYCL program that knows nothing of zemem. It submits kernels on USM
// of each kind and on a buffer; --large also allocates 5 GiB of each kind.
//
//   icpx -fsycl -Xarch_host -g usm_and_buffers.cpp -o usm_and_buffers
#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>
#include <sycl/sycl.hpp>
#include <vector>

namespace {

struct Kind {
  const char* name;
  sycl::usm::alloc alloc;
};
constexpr std::array<Kind, 3> kinds{{{"shared", sycl::usm::alloc::shared},
                                     {"device", sycl::usm::alloc::device},
                                     {"host", sycl::usm::alloc::host}}};

bool all_are(const std::vector<int>& numbers, int expected) {
  return std::all_of(numbers.begin(), numbers.end(), [&](int number) { return number == expected; });
}

bool double_in_usm(sycl::queue& queue, const Kind& kind, std::size_t count) {
  int* memory = sycl::malloc<int>(count, queue, kind.alloc);
  if (memory == nullptr) throw std::bad_alloc();
  std::vector<int> numbers(count);
  queue.fill(memory, 21, count);
  queue.parallel_for(count, [=](sycl::id<1> index) { memory[index] *= 2; });
  queue.copy(memory, numbers.data(), count);
  queue.wait_and_throw();
  sycl::free(memory, queue);
  return all_are(numbers, 42);
}

bool double_in_buffer(sycl::queue& queue, std::size_t count) {
  std::vector<int> numbers(count, 21);
  {
    sycl::buffer buffer(numbers);
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor memory(buffer, handler, sycl::read_write);
      handler.parallel_for(count, [=](sycl::id<1> index) { memory[index] *= 2; });
    });
    queue.wait_and_throw();
  }
  return all_are(numbers, 42);
}

bool allocate_large(sycl::queue& queue, const Kind& kind) {
  void* memory = sycl::malloc(std::size_t{5} << 30, queue, kind.alloc);
  std::printf("5 GiB of %s memory: %s\n", kind.name, memory != nullptr ? "OK" : "refused");
  sycl::free(memory, queue);
  return memory != nullptr;
}

bool run(bool large) {
  sycl::queue queue(sycl::gpu_selector_v, sycl::property::queue::in_order{});
  std::printf("%s\n", queue.get_device().get_info<sycl::info::device::name>().c_str());
  int submitted = 0;
  int right = 0;
  for (const std::size_t count : {16, 1000, 100'000}) {
    for (const Kind& kind : kinds) right += double_in_usm(queue, kind, count) ? 1 : 0;
    right += double_in_buffer(queue, count) ? 1 : 0;
    submitted += kinds.size() + 1;
  }
  std::printf("%d kernels submitted, %d gave the right numbers\n", submitted, right);
  bool good = right == submitted;
  if (large) {
    for (const Kind& kind : kinds) good &= allocate_large(queue, kind);
  }
  return good;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return run(count > 1 && std::string_view(arguments[1]) == "--large") ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "usm_and_buffers: %s\n", error.what());
    return 1;
  }
}
