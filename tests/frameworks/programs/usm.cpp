// Mistakes with SYCL's memory. It has no kernel, so any C++ compiler can build it for any version of the
// runtime. The first argument picks one, and "right" as the second corrects it.
#include <cstdio>
#include <string>
#include <sycl/sycl.hpp>
#include <vector>

#if __has_include(<sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>)
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>

void stream_ordered(sycl::queue& queue, bool waits) {
  namespace experimental = sycl::ext::oneapi::experimental;
  static char bytes[400];
  for (int round = 1; round <= 3; ++round) {
    void* block = experimental::async_malloc(queue, sycl::usm::alloc::device, sizeof bytes);
    queue.memset(block, round, sizeof bytes);
    sycl::event copy = queue.memcpy(bytes, block, sizeof bytes);
    experimental::async_free(queue, block);
    if (!waits) copy.wait();
  }
  if (waits) queue.wait();
  std::printf("%d\n", bytes[399]);
  if (!waits) std::exit(0);
}
#else
void stream_ordered(sycl::queue& /*queue*/, bool /*waits*/) {}
#endif

int main(int argument_count, char** arguments) {
  const std::vector<std::string> words(arguments, arguments + argument_count);
  const bool is_right = words.back() == "right";
  sycl::queue queue{sycl::property::queue::in_order{}};
  char* block = static_cast<char*>(sycl::malloc_device(100, queue));  // allocation
  if (words.at(1) == "leak" && !is_right) return 0;
  sycl::free(block, queue);                                                // free
  if (words.at(1) == "free_twice" && !is_right) sycl::free(block, queue);  // again
  if (words.at(1) == "free_twice_in_context" && !is_right)
    sycl::free(block, queue.get_context());  // in context
  if (words.at(1) == "stream_ordered") stream_ordered(queue, words.back() != "exit");
}
