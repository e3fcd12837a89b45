#include "probe/block.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <random>
#include <vector>

namespace zemem::samples {
namespace {

constexpr Bytes page = 4 * KiB;

ze_result_t allocate(const Gpu& gpu, Kind kind, Bytes size, Limits limits, void** memory) {
  // How a program opts in by itself. Kernels that address more than 4 GiB must also be built with
  // -ze-opt-greater-than-4GB-buffer-required.
  const ze_relaxed_allocation_limits_exp_desc_t relaxed{ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
                                                        nullptr,
                                                        ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
  const void* next = limits == Limits::relaxed ? &relaxed : nullptr;
  const ze_device_mem_alloc_desc_t device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, next};
  const ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, next};
  if (kind == Kind::shared) return zeMemAllocShared(gpu.context, &device, &host, size, 0, gpu.device, memory);
  if (kind == Kind::device) return zeMemAllocDevice(gpu.context, &device, size, 0, gpu.device, memory);
  return zeMemAllocHost(gpu.context, &host, size, 0, memory);
}

// Random, so that neither an earlier run's bytes nor one page mapped twice can pass.
std::vector<std::uint8_t> random_bytes(Bytes size) {
  std::mt19937 random(std::random_device{}());
  std::vector<std::uint8_t> bytes(size);
  std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random() % 255 + 1); });
  return bytes;
}

}  // namespace

std::string_view kind_name(Kind kind) {
  constexpr std::array<std::string_view, 3> names{"shared", "device", "host"};
  return names.at(static_cast<std::size_t>(kind));
}

Block::Block(const Gpu& gpu, Kind kind, Bytes size, Limits limits)
    : gpu_(gpu), kind_(kind), size_(size), result_(allocate(gpu, kind, size, limits, &memory_)) {}

Block::~Block() {
  if (allocated()) zeMemFree(gpu_.context, memory_);
}

Verification Block::verify() const try {
  using enum Verification::Outcome;
  if (size_ == 0) return {impossible, "it has no bytes"};
  std::optional<Copier> copier;
  if (kind_ == Kind::device && !copier.emplace(gpu_).copies_execute()) {
    return {impossible, "this driver's copies do not execute"};
  }
  const auto copy = [&](void* destination, const void* source, Bytes size) {
    if (size == 0) return;
    if (copier) {
      copier->append(destination, source, size);
      copier->finish();
    } else {
      std::memcpy(destination, source, size);
    }
  };

  const Bytes head = std::min(size_, page);
  const Bytes tail = std::min(size_ - head, page);
  void* last_page = pointer_to(address_of(memory_) + size_ - tail);
  const std::vector<std::uint8_t> written = random_bytes(head + tail);
  std::vector<std::uint8_t> read(written.size());
  copy(memory_, written.data(), head);
  copy(last_page, written.data() + head, tail);
  copy(read.data(), memory_, head);
  copy(read.data() + head, last_page, tail);
  if (read != written) return {failed, "what was read back is not what was written"};
  return {verified};
} catch (const std::runtime_error& error) {
  return {Verification::Outcome::failed, error.what()};
}

}  // namespace zemem::samples
