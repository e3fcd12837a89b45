// Correct SYCL programs, one for each part of the language. sycl_test.cpp has their answers.
#include <atomic>
#include <chrono>
#include <numeric>
#include <thread>
#include <vector>

#include "scenarios.hpp"

namespace oneapi = sycl::ext::oneapi::experimental;

inline constexpr sycl::specialization_id<int> factor_constant{1};
inline constexpr sycl::specialization_id<double> addend_constant{0.25};
oneapi::device_global<int[4]> counts_global;
oneapi::device_global<long> total_global;

namespace {

template <typename Number>
using DeviceAtomic = sycl::atomic_ref<Number, sycl::memory_order::relaxed, sycl::memory_scope::device>;

const sycl::property_list in_order{sycl::property::queue::in_order{}};

template <typename Number>
long sum_on_host(sycl::queue& queue, const Number* numbers, std::size_t count) {
  std::vector<Number> copy(count);
  queue.copy(numbers, copy.data(), count).wait();
  return std::accumulate(copy.begin(), copy.end(), 0L);
}

// Several scenarios share this kernel, which saves its compilation.
sycl::event scale_and_add(sycl::queue& queue, int* numbers, std::size_t count, int factor, int addend,
                          const std::vector<sycl::event>& after = {}) {
  return queue.parallel_for(sycl::nd_range<1>(count, 1), after, [=](sycl::nd_item<1> item) {
    int& number = numbers[item.get_global_id(0)];
    number = number * factor + addend;
  });
}

SCENARIO(selectors) {
  for (const sycl::device& device : {sycl::device(), sycl::device(sycl::gpu_selector_v)}) {
    answer(device.get_info<sycl::info::device::name>(),
           device.get_backend() == sycl::backend::ext_oneapi_level_zero);
  }
}

// The names of all GPUs, and whether each has ESIMD by either of SYCL's queries.
SCENARIO(gpus) {
  for (const sycl::device& device : sycl::device::get_devices(sycl::info::device_type::gpu)) {
    const auto aspects = device.get_info<sycl::info::device::aspects>();
    const auto is_listed = [&](sycl::aspect aspect) {
      return std::count(aspects.begin(), aspects.end(), aspect);
    };
    answer(device.get_info<sycl::info::device::name>(), device.has(sycl::aspect::ext_intel_esimd),
           is_listed(sycl::aspect::ext_intel_esimd), device.has(sycl::aspect::gpu),
           is_listed(sycl::aspect::gpu));
  }
}

SCENARIO(usm) {
  sycl::queue queue(in_order);
  for (const auto kind : {sycl::usm::alloc::device, sycl::usm::alloc::shared, sycl::usm::alloc::host}) {
    long total = 0;
    for (const std::size_t count : {1, 1001, 300'007}) {
      int* numbers = sycl::malloc<int>(count, queue, kind);
      queue.fill(numbers, 20, count);
      queue.parallel_for(count, [=](sycl::id<1> index) { numbers[index] += index[0] % 3; });
      queue.memset(numbers, 0, sizeof(int));
      queue.prefetch(numbers, sizeof(int));
      total += sum_on_host(queue, numbers, count);
      sycl::free(numbers, queue);
    }
    answer(total);
  }
}

// A product of matrices in tiles of local memory, and then a kernel on a part of the result.
SCENARIO(buffers) {
  constexpr std::size_t side = 64;
  constexpr std::size_t tile = 8;
  std::vector<float> left(side * side), right(side * side), product(side * side);
  for (std::size_t index = 0; index < left.size(); ++index) {
    left[index] = static_cast<float>(index / side);
    right[index] = static_cast<float>(index % side);
  }
  sycl::queue queue;
  {
    const sycl::range<2> whole(side, side);
    sycl::buffer<float, 2> a(left.data(), whole), b(right.data(), whole), c(product.data(), whole);
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor in_a(a, handler, sycl::read_only);
      const sycl::accessor in_b(b, handler, sycl::read_only);
      const sycl::accessor out(c, handler, sycl::write_only, sycl::no_init);
      const sycl::local_accessor<float, 2> tile_a({tile, tile}, handler), tile_b({tile, tile}, handler);
      handler.parallel_for(sycl::nd_range<2>(whole, {tile, tile}), [=](sycl::nd_item<2> item) {
        const std::size_t y = item.get_local_id(0), x = item.get_local_id(1);
        float sum = 0;
        for (std::size_t start = 0; start < side; start += tile) {
          tile_a[y][x] = in_a[item.get_global_id(0)][start + x];
          tile_b[y][x] = in_b[start + y][item.get_global_id(1)];
          sycl::group_barrier(item.get_group());
          for (std::size_t step = 0; step < tile; ++step) sum += tile_a[y][step] * tile_b[step][x];
          sycl::group_barrier(item.get_group());
        }
        out[item.get_global_id()] = sum;
      });
    });
    queue.submit([&](sycl::handler& handler) {
      const sycl::accessor corner(c, handler, sycl::range<2>(2, 2), sycl::id<2>(1, 1));
      handler.parallel_for(sycl::range<2>(2, 2), [=](sycl::id<2> index) { corner[index] = -corner[index]; });
    });
    answer(sycl::host_accessor(c, sycl::read_only)[2][2]);
  }
  answer(std::accumulate(product.begin(), product.end(), 0.0));
}

SCENARIO(reductions) {
  sycl::queue queue;
  auto* sum = sycl::malloc_shared<long>(1, queue);
  *sum = 0;
  int most = 0;
  {
    sycl::buffer<int> most_buffer(&most, 1);
    queue.submit([&](sycl::handler& handler) {
      handler.parallel_for(sycl::range<1>(100'000), sycl::reduction(sum, sycl::plus<>()),
                           sycl::reduction(most_buffer, handler, sycl::maximum<>()),
                           [=](sycl::id<1> index, auto& total, auto& largest) {
                             total += static_cast<long>(index[0]);
                             largest.combine(static_cast<int>(index[0] * 7 % 1009));
                           });
    });
  }
  queue.wait();
  answer(*sum, most);
  sycl::free(sum, queue);
}

SCENARIO(atomics) {
  sycl::queue queue(in_order);
  auto* bins = sycl::malloc_shared<long>(4, queue);
  auto* weight = sycl::malloc_shared<float>(1, queue);
  queue.fill(bins, 0L, 4);
  queue.fill(weight, 0.0F, 1);
  queue.parallel_for(sycl::nd_range<1>(65536, 64), [=](sycl::nd_item<1> item) {
    const std::size_t index = item.get_global_id(0);
    DeviceAtomic<long>(bins[index * index % 4]) += 1;
    DeviceAtomic<float>{* weight} += 0.5F;
  });
  queue.wait();
  answer(bins[0], bins[1], bins[2], bins[3], *weight);
  sycl::free(bins, queue);
  sycl::free(weight, queue);
}

SCENARIO(sub_groups) {
  sycl::queue queue(in_order);
  int* results = sycl::malloc_shared<int>(64 * 3, queue);
  queue.parallel_for(sycl::nd_range<1>(64, 32), [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
    const int index = static_cast<int>(item.get_global_id(0));
    const sycl::sub_group group = item.get_sub_group();
    results[index] = sycl::reduce_over_group(group, index, sycl::plus<>());
    results[64 + index] = sycl::permute_group_by_xor(group, index, 5);
    results[128 + index] = sycl::inclusive_scan_over_group(item.get_group(), index, sycl::plus<>());
  });
  queue.wait();
  answer(results[0], results[63], results[64 + 18], results[128 + 34]);
  sycl::free(results, queue);
}

SCENARIO(host_tasks) {
  sycl::queue queue;
  int* number = sycl::malloc_host<int>(1, queue);
  *number = 1;
  sycl::event last;
  for (int round = 0; round < 5; ++round) {
    last = scale_and_add(queue, number, 1, 2, 0, {last});
    last = queue.submit([&](sycl::handler& handler) {
      handler.depends_on(last);
      handler.host_task([=] { *number += 1; });
    });
  }
  last.wait();
  answer(*number);
  sycl::free(number, queue);
}

// The steps do not commute, so any change of order shows. Nothing waits until the end, and events are
// dropped at once, so that the runtime uses them again while work still waits for them.
SCENARIO(queues) {
  sycl::queue first(in_order);
  std::array queues{first, sycl::queue(first.get_context(), first.get_device(), in_order),
                    sycl::queue(first.get_context(), first.get_device())};
  constexpr std::size_t count = 64;
  auto* numbers = sycl::malloc_device<int>(count, first);
  sycl::event last = first.fill(numbers, 0, count);
  for (int step = 0; step < 300; ++step) {
    last = scale_and_add(queues[step % 3], numbers, count, step % 2 == 0 ? 1 : -1, step * step, {last});
  }
  last.wait();
  answer(sum_on_host(first, numbers, count));
  sycl::free(numbers, first);
}

SCENARIO(threads) {
  const sycl::queue shared;
  std::atomic<long> total = 0;
  std::vector<std::thread> threads;
  for (int number = 1; number <= 4; ++number) {
    threads.emplace_back([&, number] {
      sycl::queue queue(shared.get_context(), shared.get_device(), in_order);
      for (std::size_t count = 1; count <= 25; ++count) {
        int* numbers = sycl::malloc_device<int>(count, queue);
        queue.fill(numbers, number, count);
        scale_and_add(queue, numbers, count, 2, 1);
        total += sum_on_host(queue, numbers, count);
        sycl::free(numbers, queue);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  answer(total.load());
}

SCENARIO(two_devices) {
  const std::vector<sycl::device> devices = sycl::device().get_platform().get_devices();
  const sycl::context context(devices);
  sycl::queue first(context, devices.at(0), in_order), second(context, devices.at(1), in_order);
  constexpr std::size_t count = 1000;
  int* here = sycl::malloc_device<int>(count, first);
  int* there = sycl::malloc_device<int>(count, second);
  first.fill(here, 3, count);
  second.copy(here, there, count, scale_and_add(first, here, count, 5, 1));
  scale_and_add(second, there, count, 2, 0);
  answer(devices.size(), sum_on_host(second, there, count),
         sycl::get_pointer_device(there, context) == devices[1]);
  sycl::free(here, first);
  sycl::free(there, second);
}

// The kernel cannot end before the host lets it, and the host can do that only if the submission returned.
SCENARIO(waits_for_the_host) {
  using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::system>;
  sycl::queue queue({sycl::property::queue::enable_profiling{}, sycl::property::queue::in_order{}});
  int* flag = sycl::malloc_host<int>(1, queue);
  *flag = 0;
  sycl::event kernel = queue.single_task([=] {
    Flag(*flag).store(1);
    while (Flag(*flag).load() != 2) {
    }
  });
  const auto is_complete = [&] {
    return kernel.get_info<sycl::info::event::command_execution_status>() ==
           sycl::info::event_command_status::complete;
  };
  // Asking for the status also makes the first adapter submit the batch that it is collecting.
  while (!is_complete() && Flag(*flag).load() != 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  constexpr std::chrono::nanoseconds pause = std::chrono::milliseconds(20);
  std::this_thread::sleep_for(pause);
  const bool ended_early = is_complete();
  Flag(*flag).store(2);
  kernel.wait();
  using namespace sycl::info::event_profiling;
  const auto submitted = kernel.get_profiling_info<command_submit>();
  const auto started = kernel.get_profiling_info<command_start>();
  const std::chrono::nanoseconds ran(kernel.get_profiling_info<command_end>() - started);
  answer(ended_early, submitted <= started, ran >= pause, ran < std::chrono::minutes(2));
  sycl::free(flag, queue);
}

struct Mixed {
  char letter;
  sycl::vec<float, 3> vector;
  short numbers[3];
  double* result;
};

SCENARIO(values) {
  sycl::queue queue;
  auto* result = sycl::malloc_shared<double>(2, queue);
  const Mixed mixed{'a', {1, 2, 4}, {10, 20, 30}, result};
  const bool flag = true;
  int* const nothing = nullptr;
  queue.submit([&](sycl::handler& handler) {
    handler.set_specialization_constant<factor_constant>(6);
    handler.single_task([=](sycl::kernel_handler kernel) {
      mixed.result[0] = mixed.letter + mixed.vector.z() + mixed.numbers[2] + (flag && nothing == nullptr);
      mixed.result[1] = sycl::sqrt(49.0) * kernel.get_specialization_constant<factor_constant>() +
                        kernel.get_specialization_constant<addend_constant>();
    });
  });
  queue.wait();
  answer(result[0], result[1]);
  sycl::free(result, queue);
}

SCENARIO(globals) {
  sycl::queue queue(in_order);
  int counts[4] = {1, 2, 3, 4};
  long total = 100;
  queue.copy(counts, counts_global);
  queue.copy(&total, total_global);
  queue.single_task([] {
    for (int index = 0; index < 4; ++index) total_global.get() += counts_global[index] *= 3;
  });
  queue.copy(counts_global, counts);
  queue.copy(total_global, &total);
  queue.wait();
  answer(counts[3], total);
}

SCENARIO(printing) {
  sycl::queue queue;
  const int number = 42;
  queue.single_task([=] { oneapi::printf("printing: %d from a kernel\n", number); }).wait();
}

SCENARIO(graphs) {
  sycl::queue queue(in_order);
  int* numbers = sycl::malloc_device<int>(8, queue);
  queue.fill(numbers, 0, 8).wait();
  oneapi::command_graph graph(queue);
  graph.begin_recording(queue);
  scale_and_add(queue, numbers, 8, 1, 1);
  scale_and_add(queue, numbers, 8, 3, 0);
  graph.end_recording();
  auto runnable = graph.finalize();
  for (int round = 0; round < 3; ++round) queue.ext_oneapi_graph(runnable);
  answer(sum_on_host(queue, numbers, 8));
  queue.wait();
  sycl::free(numbers, queue);
}

// More than maxMemAllocSize, with a kernel that writes past the first 4 GiB.
SCENARIO(five_gibibytes) {
  sycl::queue queue(in_order);
  constexpr std::size_t count = (std::size_t{5} << 30) / sizeof(int);
  int* numbers = sycl::malloc_device<int>(count, queue);
  if (numbers == nullptr) return answer("refused");
  scale_and_add(queue, numbers + count - 8, 8, 0, 7);
  answer(sum_on_host(queue, numbers + count - 8, 8));
  sycl::free(numbers, queue);
}

// A program of some size: shortest paths in a graph in which each node and each list of edges is an
// allocation of its own, which kernels reach only through pointers in other allocations.
struct Node;

struct Edge {
  Node* from;
  int length;
};

struct Node {
  Edge* edges;  // those that lead here
  int edge_count;
  int distance;
};

constexpr int unreached = 1 << 30;

class Graph {
 public:
  static constexpr int size = 2000;

  explicit Graph(sycl::queue& queue) : queue_(queue), table_(sycl::malloc_device<Node*>(size, queue)) {
    for (int index = 0; index < size; ++index) {
      nodes_[index] = sycl::malloc<Node>(1, queue_, kind_for(index));
    }
    queue_.copy(nodes_.data(), table_, size);
    for (int index = 0; index < size; ++index) connect(index);
  }
  Graph(const Graph&) = delete;
  ~Graph() {
    for (Edge* edges : edges_) sycl::free(edges, queue_);
    for (Node* node : nodes_) sycl::free(node, queue_);
    sycl::free(table_, queue_);
  }

  // Gives a node new edges, in a new allocation of another size.
  void connect(int index) {
    std::vector<Edge> edges;
    sources_[index].clear();
    for (int count = 1 + next_random() % 9; count > 0; --count) {
      const int from = next_random() % size;
      edges.push_back({nodes_[from], 1 + next_random() % 100});
      sources_[index].emplace_back(from, edges.back().length);
    }
    if (edges_[index] != nullptr) sycl::free(edges_[index], queue_);
    edges_[index] = sycl::malloc<Edge>(edges.size(), queue_, kind_for(index / 3));
    const Node node{edges_[index], static_cast<int>(edges.size()), unreached};
    queue_.copy(edges.data(), edges_[index], edges.size());
    queue_.copy(&node, nodes_[index], 1).wait();
  }

  std::vector<int> distances_on_device() {
    Node** const table = table_;
    const sycl::nd_range<1> all(size, 50);
    queue_.parallel_for(all, [=](sycl::nd_item<1> item) {
      table[item.get_global_id(0)]->distance = item.get_global_id(0) < 10 ? 0 : unreached;
    });
    std::vector<int> distances(size);
    for (int changes = 1; changes != 0;) {
      // Temporaries come and go between the long-lived blocks.
      int* found = sycl::malloc_device<int>(size, queue_);
      int* changed = sycl::malloc_shared<int>(1, queue_);
      *changed = 0;
      queue_.parallel_for(all, [=](sycl::nd_item<1> item) {
        Node& node = *table[item.get_global_id(0)];
        int best = node.distance;
        for (const Edge* edge = node.edges; edge != node.edges + node.edge_count; ++edge) {
          best = sycl::min(best, DeviceAtomic<int>(edge->from->distance).load() + edge->length);
        }
        if (DeviceAtomic<int>(node.distance).exchange(best) != best) DeviceAtomic<int>{* changed} += 1;
        found[item.get_global_id(0)] = best;
      });
      queue_.copy(found, distances.data(), size).wait();
      changes = *changed;
      sycl::free(found, queue_);
      sycl::free(changed, queue_);
    }
    return distances;
  }

  std::vector<int> distances_on_host() const {
    std::vector<int> distances(size, unreached);
    std::fill_n(distances.begin(), 10, 0);
    for (std::vector<int> before; before != distances;) {
      before = distances;
      for (int index = 0; index < size; ++index) {
        for (const auto& [from, length] : sources_[index]) {
          distances[index] = std::min(distances[index], distances[from] + length);
        }
      }
    }
    return distances;
  }

 private:
  static sycl::usm::alloc kind_for(int index) {
    return std::array{sycl::usm::alloc::device, sycl::usm::alloc::shared, sycl::usm::alloc::host}[index % 3];
  }
  int next_random() {
    random_ = random_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int>(random_ >> 40);
  }

  sycl::queue& queue_;
  Node** table_;
  std::vector<Node*> nodes_ = std::vector<Node*>(size);
  std::vector<Edge*> edges_ = std::vector<Edge*>(size);
  std::vector<std::vector<std::pair<int, int>>> sources_{size};
  std::uint64_t random_ = 1;
};

// Blocks of 128 KiB to 8 MiB, each computed from the one before it. Over all sizes and kinds they add up to
// far more than is ever live.
SCENARIO(temporaries) {
  sycl::queue queue(in_order);
  const std::array kinds{sycl::usm::alloc::device, sycl::usm::alloc::shared, sycl::usm::alloc::host};
  constexpr std::size_t carried = 1000;
  int* previous = sycl::malloc_device<int>(carried, queue);
  queue.fill(previous, 0, carried);
  long tails = 0;
  for (int round = 0; round < 84; ++round) {
    const std::size_t count = (std::size_t{32768} << round % 7) - round;
    int* next = sycl::malloc<int>(count, queue, kinds[round % 3]);
    queue.fill(next, round, count);
    queue.copy(previous, next, carried);
    scale_and_add(queue, next, carried, 1, round);
    tails += sum_on_host(queue, next + count - 1, 1);
    sycl::free(std::exchange(previous, next), queue);
  }
  answer(sum_on_host(queue, previous, carried), tails);
  sycl::free(previous, queue);
}

SCENARIO(shortest_paths) {
  sycl::queue queue(in_order);
  Graph graph(queue);
  for (int round = 0; round < 3; ++round) {
    const std::vector<int> distances = graph.distances_on_device();
    answer(distances == graph.distances_on_host(), std::accumulate(distances.begin(), distances.end(), 0L));
    for (int index = round; index < Graph::size; index += 4) graph.connect(index);
  }
}

}  // namespace
