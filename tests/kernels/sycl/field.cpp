// Mistakes of the kinds that users report, marked as in bugs.cpp. After the scenario `corrected` each runs as
// its corrected twin, with the same kernel, until the scenario `planted`.
#include <zemem/zemem.h>

#include <numeric>
#include <sycl/ext/oneapi/backend/level_zero.hpp>
#include <vector>

#include "scenarios.hpp"

namespace {

bool is_corrected = false;

sycl::queue& queue() {
  static sycl::queue one{sycl::property::queue::in_order()};
  return one;
}

// A device array of 0, 1, 2 and so on.
class Floats {
 public:
  explicit Floats(std::size_t size) : items(sycl::malloc_device<float>(size, queue())), host_(size) {
    std::iota(host_.begin(), host_.end(), 0.0F);
    queue().memcpy(items, host_.data(), size * sizeof(float)).wait();
  }
  Floats(const Floats&) = delete;
  ~Floats() {
    queue().wait();
    sycl::free(items, queue());
  }

  double sum() {
    queue().memcpy(host_.data(), items, host_.size() * sizeof(float)).wait();
    return std::accumulate(host_.begin(), host_.end(), 0.0);
  }

  float* const items;

 private:
  std::vector<float> host_;
};

double sum_of_next(std::size_t size) {
  Floats from(size), to(size);
  const sycl::nd_range<1> range(is_corrected ? size - 1 : size, 1);
  queue().parallel_for(range, [in = from.items, out = to.items](sycl::nd_item<1> item) {
    const std::size_t i = item.get_global_id(0);
    const float next = in[i + 1];  // BUG next_of_ten
    out[i] = next;
  });
  return to.sum();
}

// Null without zemem.
template <typename Function>
Function layers_function(const char* name) {
  void* function = nullptr;
  if (queue().get_backend() == sycl::backend::ext_oneapi_level_zero) {
    auto* driver =
        sycl::get_native<sycl::backend::ext_oneapi_level_zero>(queue().get_device().get_platform());
    zeDriverGetExtensionFunctionAddress(driver, name, &function);
  }
  return reinterpret_cast<Function>(function);
}

}  // namespace

SCENARIO(corrected) { is_corrected = true; }

SCENARIO(planted) {
  is_corrected = false;
  std::fputs("the planted bugs follow\n", stderr);
}

SCENARIO(short_buffer) {
  std::vector<int> numbers(is_corrected ? 16 : 12, 20);
  {
    sycl::buffer<int> buffer(numbers.begin(), numbers.end());
    buffer.set_final_data(numbers.data());
    queue().submit([&](sycl::handler& group) {
      const sycl::accessor data(buffer, group, sycl::read_write);
      group.parallel_for(sycl::nd_range<1>(16, 16), [=](sycl::nd_item<1> item) {
        const std::size_t i = item.get_global_id(0);
        const int value = data[i];  // BUG short_buffer
        data[i] = value + 1;        // BUG short_buffer, the write
      });
    });
  }
  answer(std::accumulate(numbers.begin(), numbers.end(), 0));
}

SCENARIO(next_of_ten) { answer(sum_of_next(10)); }

SCENARIO(next_of_many) { answer(sum_of_next(1001)); }

SCENARIO(previous) {
  Floats from(10), to(10);
  const int first = is_corrected ? 1 : 0;
  queue().parallel_for(sycl::nd_range<1>(10, 10),
                       [=, in = from.items, out = to.items](sycl::nd_item<1> item) {
                         const int i = static_cast<int>(item.get_global_id(0));
                         if (i < first) return;
                         const float previous = in[i - 1];  // BUG previous
                         out[i] = previous;
                       });
  answer(to.sum());
}

SCENARIO(merge_past_tile) {
  Floats numbers(64);
  const std::size_t last = is_corrected ? 63 : 64;
  queue().submit([&](sycl::handler& group) {
    const sycl::local_accessor<float> tile(64, group);
    group.parallel_for(sycl::nd_range<1>(64, 64), [=, data = numbers.items](sycl::nd_item<1> item) {
      const std::size_t i = item.get_local_id(0);
      tile[i] = data[i];
      sycl::group_barrier(item.get_group());
      const std::size_t other = i + 1 < last ? i + 1 : last;
      const float right = tile[other];  // BUG merge_past_tile
      data[i] = right > tile[i] ? right : tile[i];
    });
  });
  answer(numbers.sum());
}

SCENARIO(unsigned_below_zero) {
  Floats numbers(64);
  const unsigned first = is_corrected ? 1 : 0;
  queue().submit([&](sycl::handler& group) {
    const sycl::local_accessor<float> tile(64, group);
    group.parallel_for(sycl::nd_range<1>(64, 64), [=, data = numbers.items](sycl::nd_item<1> item) {
      const auto i = static_cast<unsigned>(item.get_local_id(0));
      tile[i] = data[i];
      sycl::group_barrier(item.get_group());
      if (i < first) return;
      const float left = tile[i - 1];  // BUG unsigned_below_zero
      data[i] = left;
    });
  });
  answer(numbers.sum());
}

SCENARIO(too_many_rows) {
  Floats numbers(512);
  const int rows = is_corrected ? 8 : 10;
  queue().single_task([=, data = numbers.items] {
    float own[8][512];  // NOLINT(modernize-avoid-c-arrays)
    for (int row = 0; row < rows; ++row) {
      for (int column = 0; column < 512; ++column) {
        own[row][column] = data[column] + static_cast<float>(row);  // BUG too_many_rows
      }
    }
    for (int column = 0; column < 512; ++column) data[column] = own[rows - 3][511 - column];
  });
  answer(numbers.sum());
}

SCENARIO(odd_rows) {
  Floats matrix(4 * 132), sums(4);
  const std::size_t pitch = is_corrected ? 132 : 129;
  queue().parallel_for(sycl::nd_range<1>(4, 1),
                       [=, in = matrix.items, out = sums.items](sycl::nd_item<1> item) {
                         const std::size_t row = item.get_global_id(0);
                         const auto* fours = reinterpret_cast<const sycl::float4*>(in + row * pitch);
                         const sycl::float4 four = fours[1];  // BUG odd_rows
                         out[row] = four.x() + four.y() + four.z() + four.w();
                       });
  answer(sums.sum());
}

SCENARIO(captured_iterator) {
  struct Iterator {
    const float* position;
    std::size_t stride;
  };
  const std::vector<float> on_host(16, 1);
  Floats from(16), to(16);
  const Iterator first{is_corrected ? from.items : on_host.data(), 1};
  queue().parallel_for(sycl::nd_range<1>(16, 16), [=, out = to.items](sycl::nd_item<1> item) {
    const std::size_t i = item.get_global_id(0);
    const float value = first.position[i * first.stride];  // BUG captured_iterator
    out[i] = 2 * value;
  });
  answer(to.sum());
}

SCENARIO(carved_tensors) {
  // Two rows of 10 floats, and the next tensor 128 bytes further on.
  Floats buffer(64);
  float* scores = buffer.items;
  float* sums = buffer.items + 32;
  if (const auto carve = layers_function<zemem_pfnBlockAlloc_t>("zememBlockAlloc")) {
    carve(scores, 20 * sizeof(float), "scores");
    carve(sums, 2 * sizeof(float), "sums");
  }
  const std::size_t width = is_corrected ? 10 : 16;
  queue().parallel_for(sycl::nd_range<1>(2, 1), [=](sycl::nd_item<1> item) {
    const std::size_t row = item.get_global_id(0);
    float sum = 0;
    for (std::size_t column = 0; column < width; ++column) {
      sum += scores[row * 10 + column];  // BUG carved_tensors
    }
    sums[row] = sum;
  });
  answer(buffer.sum());
}

#include "sound.hpp"
