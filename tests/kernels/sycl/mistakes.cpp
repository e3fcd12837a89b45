// Mistakes with memory that SYCL users make, and correct programs that look like them. Lines that a finding
// must name announce themselves.
#include <cstdlib>
#include <set>
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <vector>

#include "scenarios.hpp"

void announce(const char* label, int line) {
  static std::set<int> announced;
  if (announced.insert(line).second) answer(label, "mistakes.cpp:" + std::to_string(line) + ")");
}

#define AT(label, ...) (announce(label, __LINE__), (__VA_ARGS__))

template <typename Element>
Element* wrapper(sycl::queue& queue, std::size_t count) {
  return sycl::malloc_device<Element>(count, queue);
}

SCENARIO(many_leaks) {
  sycl::queue queue;
  for (int count = 0; count < 10'000; ++count) AT("allocation", wrapper<char>(queue, 4096));
}

SCENARIO(two_leaks) {
  sycl::queue queue;
  AT("first", wrapper<float>(queue, 200));
  AT("second", wrapper<float>(queue, 100));
}

SCENARIO(large_leak) {
  sycl::queue queue;
  AT("allocation", wrapper<char>(queue, 8 << 20));
}

SCENARIO(long_copy) {
  sycl::queue queue;
  const std::vector<char> bytes(404);
  char* block = AT("allocation", wrapper<char>(queue, 400));
  try {
    AT("copy", queue.memcpy(block, bytes.data(), bytes.size())).wait();
  } catch (const sycl::exception&) {
    answer("refused");
  }
  sycl::free(block, queue);
}

SCENARIO(stale_copy) {
  sycl::queue queue;
  const std::vector<char> bytes(400);
  char* block = AT("allocation", wrapper<char>(queue, 400));
  AT("free", sycl::free(block, queue));
  try {
    AT("copy", queue.memcpy(block, bytes.data(), bytes.size())).wait();
  } catch (const sycl::exception&) {
    answer("refused");
  }
}

// For a slow device. It leaves before the copy would land.
SCENARIO(early_free) {
  sycl::queue queue{sycl::property::queue::in_order{}};
  static char bytes[400];
  char* block = wrapper<char>(queue, sizeof bytes);
  AT("copy", queue.memcpy(bytes, block, sizeof bytes));
  AT("free", sycl::free(block, queue));
  std::_Exit(0);
}

// Correct. SYCL's own pool would keep each of these blocks, and not wait for the kernel.
SCENARIO(free_under_polling_kernel) {
  sycl::queue queue;
  volatile int* flag = sycl::malloc_host<int>(1, queue);
  *flag = 0;
  const std::vector blocks{sycl::malloc_device(400, queue), sycl::malloc_device(4 << 20, queue),
                           sycl::malloc_host(2 << 20, queue)};
  sycl::event polling = queue.single_task([=] {
    while (*flag == 0) {
    }
  });
  for (void* block : blocks) sycl::free(block, queue);
  *flag = 1;
  polling.wait();
  sycl::free(const_cast<int*>(flag), queue);
  answer("returned");
}

// As oneMKL does with a temporary. The kernel reads the block only after its free.
SCENARIO(early_free_under_kernel) {
  sycl::queue queue;
  volatile int* flag = sycl::malloc_host<int>(2, queue);
  *flag = 0;
  int* block = wrapper<int>(queue, 200'000);
  queue.fill(block, 7, 200'000).wait();
  sycl::event reading = AT("launch", queue.single_task([=] {
    while (*flag == 0) {
    }
    flag[1] = static_cast<volatile int*>(block)[1000];
  }));
  AT("free", sycl::free(block, queue));
  *flag = 1;
  reading.wait();
  answer("read", int{flag[1]});
  sycl::free(const_cast<int*>(flag), queue);
}

SCENARIO(no_room) {
  sycl::queue queue;
  answer(AT("allocation", wrapper<char>(queue, 8 << 20)) == nullptr ? "null" : "granted");
}

// Correct, but for the lists and event pools that SYCL has when the program exits.
SCENARIO(many_queues) {
  std::vector<sycl::queue> queues;
  char* block = wrapper<char>(queues.emplace_back(), 64);
  for (int count = 0; count < 150; ++count)
    queues.emplace_back(sycl::property::queue::in_order{}).memset(block, 0, 64).wait();
  // Asking for too much makes zemem tell what is live.
  answer(sycl::malloc_device(3UL << 30, queues[0]) == nullptr ? "null" : "granted");
  sycl::free(block, queues[0]);
  std::exit(0);
}

SCENARIO(clean_exit) {
  sycl::queue queue;
  for (const std::size_t size : {1, 100, 100'000, 3 << 20}) {
    for (const auto kind : {sycl::usm::alloc::device, sycl::usm::alloc::host, sycl::usm::alloc::shared})
      sycl::free(sycl::malloc(size, queue, kind), queue);
  }
  std::exit(0);
}

SCENARIO(leaked_buffer) {
  sycl::queue queue;
  auto* buffer = new sycl::buffer<char>(1000);
  const auto fill = [&](sycl::handler& handler) { handler.fill(sycl::accessor(*buffer, handler), char{1}); };
  AT("use", queue.submit(fill)).wait();
}

SCENARIO(bad_frees) {
  sycl::queue queue;
  char* block = AT("allocation", wrapper<char>(queue, 100));
  char* other = AT("other", wrapper<char>(queue, 100));
  const auto is_refused = [](auto free) {
    try {
      free();
    } catch (const sycl::exception&) {
      answer("refused");
    }
  };
  is_refused([&] { AT("interior", sycl::free(other + 8, queue)); });
  AT("free", sycl::free(block, queue));
  is_refused([&] { AT("again", sycl::free(block, queue)); });
  is_refused([&] { AT("foreign", sycl::free(&block, queue)); });
}

SCENARIO(three_allocations) {
  sycl::queue queue;
  for (int count = 0; count < 3; ++count) {
    char* block = AT("allocation", wrapper<char>(queue, 1));
    answer(count, block == nullptr ? "failed" : "worked");
    sycl::free(block, queue);
  }
}

// Correct: the queue's order puts the free after the kernel and the copy.
SCENARIO(stream_ordered) {
  namespace experimental = sycl::ext::oneapi::experimental;
  sycl::queue queue{sycl::property::queue::in_order{}};
  std::vector<int> results(64);
  auto* block =
      static_cast<int*>(experimental::async_malloc(queue, sycl::usm::alloc::device, 64 * sizeof(int)));
  queue.parallel_for(64, [=](sycl::id<1> index) { block[index] = static_cast<int>(index); });
  queue.copy(block, results.data(), 64);
  experimental::async_free(queue, block);
  queue.wait();
  answer(results.back());
}

SCENARIO(only_a_queue) { const sycl::queue queue; }
