// A matrix product and a convolution by oneDNN on the GPU. It prints how many results differ from a plain
// loop's.
#include <algorithm>
#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>
#include <random>
#include <vector>

namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Values = std::vector<float>;

// Small whole numbers, so that no order of the additions rounds.
struct Tensor {
  Tensor(const dnnl::engine& engine, const memory::dims& shape, Tag layout)
      : device({shape, memory::data_type::f32, layout}, engine), host(desc().get_size() / sizeof(float)) {
    static std::minstd_rand random;
    for (float& value : host) value = static_cast<float>(random() % 9) - 4;
    auto* mapped = device.map_data<float>();
    std::copy(host.begin(), host.end(), mapped);
    device.unmap_data(mapped);
  }

  memory::desc desc() const { return device.get_desc(); }

  void report_differences(const char* name, const Values& expected) const {
    auto* mapped = device.map_data<float>();
    int count = 0;
    for (std::size_t index = 0; index < expected.size(); ++index) count += mapped[index] != expected[index];
    device.unmap_data(mapped);
    std::printf("%s: %d of %zu differ\n", name, count, expected.size());
  }

  memory device;
  Values host;
};

void run(const dnnl::engine& engine, const dnnl::primitive& primitive, const Tensor& source,
         const Tensor& weights, const Tensor& result) {
  dnnl::stream stream(engine);
  primitive.execute(
      stream,
      {{DNNL_ARG_SRC, source.device}, {DNNL_ARG_WEIGHTS, weights.device}, {DNNL_ARG_DST, result.device}});
  stream.wait();
}

void multiply(const dnnl::engine& engine) {
  constexpr int rows = 37;
  constexpr int inner = 50;
  constexpr int columns = 21;
  const Tensor left(engine, {rows, inner}, Tag::ab);
  const Tensor right(engine, {inner, columns}, Tag::ab);
  const Tensor result(engine, {rows, columns}, Tag::ab);
  run(engine, dnnl::matmul({engine, left.desc(), right.desc(), result.desc()}), left, right, result);
  Values expected(result.host.size());
  for (int at = 0; at < rows * columns; ++at) {
    for (int step = 0; step < inner; ++step)
      expected[at] += left.host[at / columns * inner + step] * right.host[step * columns + at % columns];
  }
  result.report_differences("product", expected);
}

void convolve(const dnnl::engine& engine) {
  constexpr int inputs = 5;
  constexpr int outputs = 8;
  constexpr int side = 13;
  constexpr int taps = 9;
  const Tensor image(engine, {1, inputs, side, side}, Tag::nchw);
  const Tensor filters(engine, {outputs, inputs, 3, 3}, Tag::oihw);
  const Tensor result(engine, {1, outputs, side, side}, Tag::nchw);
  const dnnl::convolution_forward::primitive_desc desc(engine, dnnl::prop_kind::forward_inference,
                                                       dnnl::algorithm::convolution_direct, image.desc(),
                                                       filters.desc(), result.desc(), {1, 1}, {1, 1}, {1, 1});
  run(engine, dnnl::convolution_forward(desc), image, filters, result);
  Values expected(result.host.size());
  for (int at = 0; at < outputs * side * side; ++at) {
    for (int tap = 0; tap < inputs * taps; ++tap) {
      const int y = at / side % side + tap % taps / 3 - 1;
      const int x = at % side + tap % 3 - 1;
      if (std::min(x, y) < 0 || std::max(x, y) >= side) continue;
      expected[at] += image.host[(tap / taps * side + y) * side + x] *
                      filters.host[at / (side * side) * inputs * taps + tap];
    }
  }
  result.report_differences("convolution", expected);
}

}  // namespace

int main() {
  const dnnl::engine engine(dnnl::engine::kind::gpu, 0);
  multiply(engine);
  convolve(engine);
}
