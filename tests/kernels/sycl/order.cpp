// Missing waits, marked as in bugs.cpp. After the scenario `corrected` each runs as its corrected twin.
#include <unistd.h>

#include <numeric>
#include <thread>
#include <vector>

#include "scenarios.hpp"

namespace {

bool is_corrected = false;

SCENARIO(corrected) { is_corrected = true; }

std::vector<sycl::event> if_corrected(const sycl::event& event) {
  return is_corrected ? std::vector{event} : std::vector<sycl::event>();
}

template <sycl::usm::alloc kind = sycl::usm::alloc::device>
class Ints {
 public:
  Ints(sycl::queue& queue, std::size_t size) : items(sycl::malloc<int>(size, queue, kind)), queue_(queue) {
    queue.memset(items, 0, size * sizeof(int)).wait();
  }
  Ints(const Ints&) = delete;
  ~Ints() {
    queue_.wait();
    sycl::free(items, queue_);
  }

  int* const items;

 private:
  sycl::queue& queue_;
};

sycl::event increment(sycl::queue& queue, int* numbers, std::size_t count,
                      const std::vector<sycl::event>& after = {}, std::size_t stride = 1) {
  return queue.parallel_for(count, after, [=](sycl::id<1> index) {
    numbers[index * stride] += 1;  // BUG increment
  });
}

SCENARIO(strides) {
  sycl::queue queue;
  const Ints strides(queue, 4), out(queue, 4);
  const std::vector<int> given{1, 2, 3, 4};
  const sycl::event copied = queue.memcpy(strides.items, given.data(), 16);  // BUG copy of strides
  queue.parallel_for(4, if_corrected(copied), [from = strides.items, to = out.items](sycl::id<1> index) {
    to[index] = from[index];  // BUG read of strides
  });
  queue.wait();
}

SCENARIO(two_queues) {
  sycl::queue first{sycl::property::queue::in_order()};
  sycl::queue second(first.get_context(), first.get_device(), sycl::property::queue::in_order());
  const Ints numbers(first, 100);
  const sycl::event filled = first.memset(numbers.items, 1, 400);  // BUG fill
  increment(second, numbers.items, 100, if_corrected(filled)).wait();
}

SCENARIO(two_kernels) {
  constexpr std::size_t count = 1 << 18;
  sycl::queue queue;
  const Ints numbers(queue, count);
  const sycl::event first = increment(queue, numbers.items, count);
  increment(queue, numbers.items + 1000, count / 2, if_corrected(first));
}

__attribute__((noinline)) void upload(sycl::queue& queue, int* to) {
  const int local[16] = {1, 2, 3};
  queue.memcpy(to, local, sizeof local);  // BUG copy of a local
  if (is_corrected) queue.wait();
}

SCENARIO(local_source) {
  sycl::queue queue{sycl::property::queue::in_order()};
  const Ints numbers(queue, 16);
  increment(queue, numbers.items, 16);
  upload(queue, numbers.items);
  queue.wait();
}

SCENARIO(early_read) {
  sycl::queue queue;
  const Ints<sycl::usm::alloc::shared> numbers(queue, 100);
  sycl::event done = increment(queue, numbers.items, 100);
  if (is_corrected) done.wait();
  [[maybe_unused]] const volatile int seen = numbers.items[7];  // BUG early read
}

SCENARIO(early_free) {
  sycl::queue queue;
  int* numbers = sycl::malloc_device<int>(100, queue);
  sycl::event done = increment(queue, numbers, 100);
  // The kernel has ended by now, but the program does not know.
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  if (is_corrected) done.wait();
  sycl::free(numbers, queue);  // BUG early free
  queue.wait();
}

// A runtime asks about the kernel in passing, and a helper thread waits for it.
SCENARIO(lucky_query) {
  sycl::queue queue;
  const Ints numbers(queue, 100);
  increment(queue, numbers.items, 100).wait();
  const sycl::event first = increment(queue, numbers.items, 100);
  queue.submit([&](sycl::handler& handler) {
    handler.depends_on(first);
    handler.host_task([] {});
  });
  for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 200;) {
  }
  std::ignore = first.get_info<sycl::info::event::command_execution_status>();
  queue.memset(numbers.items, 0, 400, if_corrected(first));  // BUG lucky fill
}

// The host writes one half of a block to a file while a kernel fills the other. Then it polls the kernel's
// event.
SCENARIO(system_call) {
  sycl::queue queue;
  const Ints<sycl::usm::alloc::host> numbers(queue, 5000);
  const sycl::event done = increment(queue, numbers.items, 2500);
  std::FILE* file = std::tmpfile();
  const ssize_t written = write(fileno(file), numbers.items + 2500, 2500 * sizeof(int));
  std::fclose(file);
  while (done.get_info<sycl::info::event::command_execution_status>() !=
         sycl::info::event_command_status::complete) {
  }
  answer(written, numbers.items[0]);
}

// A later command sets a flag, which tells the host that the kernel has ended.
SCENARIO(flag_after_data) {
  sycl::queue queue{sycl::property::queue::in_order()};
  const Ints<sycl::usm::alloc::host> numbers(queue, 100), flags(queue, 3);
  using Flag = sycl::atomic_ref<int, sycl::memory_order::acq_rel, sycl::memory_scope::system>;
  int sum = 0;
  const Ints copied(queue, 100);
  std::vector<int> source(100);
  for (const int round : {0, 1, 2}) {
    increment(queue, numbers.items, 100);
    queue.copy(source.data(), copied.items, 100);
    int* const flag = flags.items + round;
    if (round == 0) queue.memset(flag, 1, sizeof(int));
    if (round == 1) queue.single_task([=] { Flag(*flag).store(1); });
    if (round == 2) queue.fill(flag, 1, 1);
    while (Flag(*flag).load() == 0) std::this_thread::yield();
    source[0] = sum += numbers.items[7];
  }
  queue.wait();
  answer(sum);
}

// All of this is right with no order.
SCENARIO(neighbours) {
  sycl::queue queue;
  const Ints<sycl::usm::alloc::shared> numbers(queue, 500);
  int* const all = numbers.items;
  for (const int start : {0, 100}) increment(queue, all + start, 100);
  for (const int start : {200, 201}) increment(queue, all + start, 50, {}, 2);
  for (const int start : {300, 301}) queue.single_task([=] { all[start] = all[400] + 1; });
  all[499] = 1;
  queue.wait();
  for (int round = 0; round < 2; ++round) {
    queue.parallel_for(10, [=](sycl::id<1>) {
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>(all[450]) += 1;
    });
  }
  queue.wait();
  std::vector<int> host(8);
  {
    sycl::buffer buffer(host);
    for (int round = 0; round < 3; ++round) {
      queue.submit([&](sycl::handler& handler) {
        const sycl::accessor items(buffer, handler);
        handler.parallel_for(8, [=](sycl::id<1> index) { items[index] += 1; });
      });
    }
  }
  // The source of the first copy is written by the second.
  queue.memcpy(host.data(), all, 32, increment(queue, all, 8, {queue.memcpy(all, host.data(), 32)})).wait();
  answer(std::accumulate(all, all + 500, 0), host[0]);
}

}  // namespace
