// Planted bugs, one to a scenario. The line that a tool should name ends in "BUG" and the scenario's name.
// planted_bugs_test.cpp has what zemem must say of each, and scripts/compare-sanitizers runs each under both
// tools.
#include <memory>
#include <vector>

#include "scenarios.hpp"

namespace {

constexpr std::size_t count = 1000;

sycl::queue& queue() {
  static sycl::queue one{sycl::property::queue::in_order()};
  return one;
}

// An array of zeroes that is freed with its scope.
template <typename Item>
class Array {
 public:
  explicit Array(std::size_t size = count, sycl::usm::alloc kind = sycl::usm::alloc::device)
      : items(sycl::malloc<Item>(size, queue(), kind)) {
    queue().memset(items, 0, size * sizeof(Item)).wait();
  }
  Array(const Array&) = delete;
  ~Array() {
    queue().wait();
    sycl::free(items, queue());
  }

  Item* const items;
};

template <typename Item>
Item* freed(std::size_t size = count, sycl::usm::alloc kind = sycl::usm::alloc::device) {
  return Array<Item>(size, kind).items;
}

// The compiler cannot see through this.
template <typename Value>
Value opaque(Value value) {
  const volatile Value hidden = value;
  return hidden;
}

struct Node {
  Node* next;
  int* values;
  int weight;
};

struct Particle {
  float numbers[64];  // NOLINT(modernize-avoid-c-arrays)
};

float neighbour_of(const float* row, std::size_t index) {
  return row[index + 1];  // BUG in_a_helper
}

struct Scale {
  float* data;
  void operator()(sycl::id<1> i) const {
    data[i] = 2;  // BUG named_functor
  }
};

}  // namespace

SCENARIO(read_past_end) {
  const Array<float> from, to;
  queue().parallel_for(count, [in = from.items, out = to.items](sycl::id<1> i) {
    const float own = in[i];
    const float next = in[i + 1];  // BUG read_past_end
    out[i] = own + next;
  });
}

SCENARIO(write_past_end) {
  const Array<int> array;
  queue().parallel_for(count + 1, [data = array.items](sycl::id<1> i) {
    data[i] = 7;  // BUG write_past_end
  });
}

SCENARIO(shared_block) {
  const Array<double> from(count, sycl::usm::alloc::shared), to(1);
  queue().single_task([in = from.items, out = to.items, last = opaque(count)] {
    double sum = 0;
    for (std::size_t i = 0; i <= last; ++i) {
      sum += in[i];  // BUG shared_block
    }
    *out = sum;
  });
}

SCENARIO(host_block) {
  const Array<char> text(4096, sycl::usm::alloc::host);
  queue().single_task([data = text.items, length = opaque(4096)] {
    data[length] = '\0';  // BUG host_block
  });
}

SCENARIO(far_past_end) {
  const Array<char> array(count * 16), neighbour(count * 16);
  queue().single_task([data = array.items, index = opaque(count * 16 + 65536)] {
    data[index] = 1;  // BUG far_past_end
  });
}

SCENARIO(very_far_past_end) {
  const Array<char> array;
  queue().single_task([data = array.items, index = opaque(std::size_t{8} << 30)] {
    data[index] = 1;  // BUG very_far_past_end
  });
}

SCENARIO(million_items) {
  const Array<int> array;
  queue().parallel_for(1 << 20, [data = array.items](sycl::id<1> i) {
    data[i] = 1;  // BUG million_items
  });
}

SCENARIO(rounded_up_range) {
  const Array<float> array;
  queue().parallel_for(sycl::nd_range<1>(1024, 64), [data = array.items](sycl::nd_item<1> item) {
    data[item.get_global_id(0)] = 1;  // BUG rounded_up_range
  });
}

SCENARIO(bytes_for_elements) {
  const Array<char> bytes(count * 4);
  queue().parallel_for(count, [data = reinterpret_cast<double*>(bytes.items)](sycl::id<1> i) {
    data[i] = 0.5;  // BUG bytes_for_elements
  });
}

SCENARIO(swapped_dimensions) {
  const Array<float> image(40 * 100);
  queue().parallel_for(sycl::range<2>(100, 40), [data = image.items](sycl::id<2> at) {
    data[at[0] * 100 + at[1]] = 1;  // BUG swapped_dimensions
  });
}

SCENARIO(gathered_index) {
  const Array<int> table, indices, results;
  queue().fill(indices.items + 500, 1003, 1);
  queue().parallel_for(count,
                       [values = table.items, from = indices.items, out = results.items](sycl::id<1> i) {
                         const int index = from[i];
                         const int value = values[index];  // BUG gathered_index
                         out[i] = value;
                       });
}

SCENARIO(atomic_bin) {
  const Array<int> bins(256);
  queue().parallel_for(257, [data = bins.items](sycl::id<1> i) {
    using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    Counter(data[i]).fetch_add(1);  // BUG atomic_bin
  });
}

SCENARIO(vector_load) {
  const Array<float> from, to;
  queue().parallel_for(count / 4,
                       [in = reinterpret_cast<sycl::float4*>(from.items), out = to.items](sycl::id<1> i) {
                         const sycl::float4 four = in[i + 1];  // BUG vector_load
                         out[i] = four.x();
                       });
}

SCENARIO(struct_copy) {
  const Array<Particle> from(10), to(10);
  queue().single_task([in = from.items, out = to.items, index = opaque(10)] {
    out[index] = in[0];  // BUG struct_copy
  });
}

SCENARIO(in_a_helper) {
  const Array<float> from, to;
  queue().parallel_for(count,
                       [in = from.items, out = to.items](sycl::id<1> i) { out[i] = neighbour_of(in, i); });
}

SCENARIO(named_functor) {
  const Array<float> array;
  queue().parallel_for(sycl::range<1>(count + 1), Scale{array.items});
}

SCENARIO(in_a_reduction) {
  const Array<int> array, total(1);
  queue().parallel_for(sycl::range<1>(count + 1), sycl::reduction(total.items, sycl::plus<>()),
                       [data = array.items](sycl::id<1> i, auto& sum) {
                         sum += data[i];  // BUG in_a_reduction
                       });
}

SCENARIO(after_a_barrier) {
  const Array<int> array(1024);
  queue().parallel_for(sycl::nd_range<1>(1024, 64), [data = array.items](sycl::nd_item<1> item) {
    const std::size_t i = item.get_global_id(0);
    const int own = data[i];
    sycl::group_barrier(item.get_group());
    data[i + 1] = own;  // BUG after_a_barrier
  });
}

SCENARIO(two_lines) {
  const Array<int> array, results;
  queue().single_task([data = array.items, out = results.items, end = opaque(count)] {
    const int value = data[end];  // BUG two_lines
    *out = value;
    data[end + 2] = 1;  // BUG two_lines, the second
  });
}

SCENARIO(buffer_read) {
  sycl::buffer<float> from(1024), to(1024);
  queue().submit([&](sycl::handler& group) {
    const sycl::accessor in(from, group, sycl::read_only);
    const sycl::accessor out(to, group, sycl::write_only);
    group.parallel_for<class Shift>(1024, [=](sycl::id<1> i) {
      const float next = in[i + 1];  // BUG buffer_read
      out[i] = next;
    });
  });
  queue().wait();
}

SCENARIO(buffer_write) {
  sycl::buffer<int, 2> grid(sycl::range<2>(20, 60));
  queue().submit([&](sycl::handler& group) {
    const sycl::accessor cells(grid, group, sycl::write_only);
    group.parallel_for(sycl::range<2>(21, 60), [=](sycl::id<2> at) {
      cells[at] = 1;  // BUG buffer_write
    });
  });
  queue().wait();
}

SCENARIO(pointer_in_memory) {
  const Array<int> values;
  const Array<Node> node(1, sycl::usm::alloc::shared);
  node.items->values = values.items;
  queue().parallel_for(count + 1, [first = node.items](sycl::id<1> i) {
    int* found = first->values;
    found[i] = 3;  // BUG pointer_in_memory
  });
}

SCENARIO(read_after_free) {
  const Array<float> to;
  queue().parallel_for(count, [in = freed<float>(), out = to.items](sycl::id<1> i) {
    const float value = in[i];  // BUG read_after_free
    out[i] = value;
  });
}

SCENARIO(write_after_free) {
  int* stale = freed<int>(count, sycl::usm::alloc::shared);
  const Array<int> successor(count, sycl::usm::alloc::shared);
  queue().single_task([=] {
    stale[10] = 1;  // BUG write_after_free
  });
}

SCENARIO(large_block_after_free) {
  constexpr std::size_t size = 128 << 20;
  char* stale = sycl::malloc_device<char>(size, queue());
  sycl::free(stale, queue());
  queue().single_task([=] {
    stale[size / 2] = 1;  // BUG large_block_after_free
  });
  queue().wait();
}

SCENARIO(dangling_link) {
  const Array<Node> head(1, sycl::usm::alloc::shared);
  head.items->next = freed<Node>(1);
  queue().single_task([first = head.items] {
    const Node* second = first->next;
    const int weight = second->weight;  // BUG dangling_link
    first->weight = weight;
  });
}

SCENARIO(null_argument) {
  const Array<int> to;
  queue().parallel_for(count, [in = opaque<int*>(nullptr), out = to.items](sycl::id<1> i) {
    const int value = in[i];  // BUG null_argument
    out[i] = value;
  });
}

SCENARIO(null_link) {
  const Array<Node> head(1);
  queue().single_task([first = head.items] {
    Node* second = first->next;
    second->weight = 5;  // BUG null_link
  });
}

SCENARIO(garbage_pointer) {
  const Array<Node> head(1);
  queue().memset(head.items, 0xAB, sizeof(Node));
  queue().single_task([first = head.items] {
    const int* values = first->values;
    const int value = values[0];  // BUG garbage_pointer
    first->weight = value;
  });
}

SCENARIO(malloc_pointer) {
  std::vector<int> numbers(count);
  queue().parallel_for(count, [data = numbers.data()](sycl::id<1> i) {
    data[i] = 1;  // BUG malloc_pointer
  });
  queue().wait();
}

SCENARIO(host_reads_past_end) {
  const Array<int> array(count, sycl::usm::alloc::shared);
  answer(array.items[opaque(count)]);  // BUG host_reads_past_end
}

SCENARIO(host_writes_after_free) {
  freed<int>(count, sycl::usm::alloc::host)[3] = 1;  // BUG host_writes_after_free
}

SCENARIO(write_before_start) {
  const Array<int> array;
  queue().parallel_for(count, [data = array.items](sycl::id<1> i) {
    data[static_cast<int>(i) - 1] = 1;  // BUG write_before_start
  });
}

SCENARIO(write_into_slack) {
  const Array<int> array(count + 1);
  queue().parallel_for(count + 2, [data = array.items](sycl::id<1> i) {
    data[i] = 1;  // BUG write_into_slack
  });
}

SCENARIO(into_another_block) {
  const Array<int> own, other;
  queue().single_task([data = own.items, index = opaque(other.items - own.items)] {
    data[index] = 1;  // BUG into_another_block
  });
}

SCENARIO(read_before_start) {
  const Array<float> from, to;
  queue().parallel_for(count, [in = from.items, out = to.items](sycl::id<1> i) {
    const float previous = in[static_cast<int>(i) - 1];  // BUG read_before_start
    out[i] = previous;
  });
}

SCENARIO(read_from_slack) {
  const Array<float> from(count + 1), to(count + 1);
  queue().parallel_for(count + 1, [in = from.items, out = to.items](sycl::id<1> i) {
    const float next = in[i + 1];  // BUG read_from_slack
    out[i] = next;
  });
}

SCENARIO(local_memory) {
  const Array<int> to(64);
  queue().submit([&](sycl::handler& group) {
    const sycl::local_accessor<int> tile(64, group);
    group.parallel_for(sycl::nd_range<1>(64, 64), [=, out = to.items](sycl::nd_item<1> item) {
      const std::size_t i = item.get_local_id(0);
      tile[i] = 1;
      sycl::group_barrier(item.get_group());
      const int next = tile[i + 1];  // BUG local_memory
      out[i] = next;
    });
  });
}

SCENARIO(group_local_array) {
  const Array<int> to(64);
  queue().parallel_for(sycl::nd_range<1>(64, 64), [out = to.items](sycl::nd_item<1> item) {
    // NOLINTNEXTLINE(modernize-avoid-c-arrays)
    auto& tile = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[64]>(item.get_group());
    const int i = static_cast<int>(item.get_local_id(0));
    tile[i - 1] = i;  // BUG group_local_array
    sycl::group_barrier(item.get_group());
    out[i] = tile[i / 2];
  });
}

SCENARIO(constant_table) {
  static constexpr int primes[] = {2, 3, 5, 7, 11};  // NOLINT(modernize-avoid-c-arrays)
  const Array<int> to(1);
  queue().single_task([out = to.items, index = opaque(5)] {
    const int prime = primes[index];  // BUG constant_table
    *out = prime;
  });
}

SCENARIO(private_array) {
  const Array<int> to(1);
  queue().single_task([out = to.items, index = opaque(8)] {
    int own[8];  // NOLINT(modernize-avoid-c-arrays)
    for (int i = 0; i < 8; ++i) own[i] = *out + i;
    const int chosen = own[index];  // BUG private_array
    *out = chosen;
  });
}

SCENARIO(malloc_pointer_in_memory) {
  std::vector<int> numbers(count);
  const Array<Node> node(1, sycl::usm::alloc::shared);
  node.items->values = numbers.data();
  queue().single_task([first = node.items] {
    int* values = first->values;
    values[0] = 1;  // BUG malloc_pointer_in_memory
  });
}

// No tool can see this one, since the program tells nobody of its parts.
SCENARIO(inside_own_arena) {
  const Array<int> arena(2 * count);
  queue().parallel_for(count + 1, [first_part = arena.items](sycl::id<1> i) {
    first_part[i] = 1;  // BUG inside_own_arena
  });
}

// No bug: sizes of every remainder, vector types, and a block that the program has carved up.
SCENARIO(sound) {
  long total = 0;
  for (std::size_t size = 1; size <= 70; ++size) {
    const Array<unsigned char> bytes(size, sycl::usm::alloc::shared);
    const Array<float> triples(3 * size);
    queue().parallel_for(size, [data = bytes.items, floats = triples.items](sycl::id<1> i) {
      sycl::float3 three;
      three.load(i, floats);
      data[i] = static_cast<unsigned char>(three.x() + three.y() + three.z() + 1);
    });
    queue().wait();
    for (std::size_t i = 0; i < size; ++i) total += bytes.items[i];
  }
  // The wide vectors are at the start of a block that is only aligned to 16 bytes when it is guarded.
  const Array<char> carved(8 * sizeof(sycl::float16) + 12, sycl::usm::alloc::shared);
  auto* wide = reinterpret_cast<sycl::float16*>(carved.items);
  auto* tail = reinterpret_cast<float*>(wide + 8);
  queue().parallel_for(8, [=](sycl::id<1> i) { wide[i] = wide[i] + sycl::float16(2); });
  queue().single_task([=] { tail[2] = wide[7][15]; }).wait();
  answer(total, tail[2]);
}
