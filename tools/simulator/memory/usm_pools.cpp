#include "simulator/memory/usm_pools.hpp"

#include <algorithm>
#include <array>

namespace zemem::sim {
namespace {

constexpr Bytes chunk_alignment = 512;

struct BucketShape {
  Bytes largest_request;
  Bytes pool_size;
};
constexpr std::array<BucketShape, 3> bucket_shapes{
    {{4 * KiB, 2 * MiB}, {64 * KiB, 2 * MiB}, {UsmPools::largest_request, 16 * MiB}}};

}  // namespace

std::optional<UsmPools::Chunk> UsmPools::take(const Device* device, Bytes size, Bytes alignment,
                                              FunctionRef<std::optional<Range>(Bytes)> take_pages) {
  const BucketShape shape = *std::ranges::lower_bound(bucket_shapes, size, {}, &BucketShape::largest_request);
  const Bucket bucket{device, shape.largest_request};
  const auto take_from = [&](UsmPool& pool) -> std::optional<Chunk> {
    const auto range =
        pool.free_space.take(round_up(size, chunk_alignment), std::max(alignment, chunk_alignment));
    if (!range) return std::nullopt;
    ++pool.live_chunks;
    return Chunk{*range, bucket, &pool};
  };
  std::list<UsmPool>& pools = pools_[bucket];
  for (UsmPool& pool : pools) {
    if (const auto chunk = take_from(pool)) return chunk;
  }
  const std::optional<Range> pages = take_pages(shape.pool_size);
  if (!pages) return std::nullopt;
  pools.push_back({*pages, Arena(*pages)});
  return take_from(pools.back());
}

std::optional<Range> UsmPools::give_back(const Chunk& chunk) {
  chunk.pool->free_space.mark_free(chunk.range);
  if (--chunk.pool->live_chunks != 0) return std::nullopt;
  std::list<UsmPool>& pools = pools_.at(chunk.bucket);
  if (std::ranges::count(pools, 0U, &UsmPool::live_chunks) == 1) return std::nullopt;
  const Range pages = chunk.pool->pages;
  pools.remove_if([&](const UsmPool& pool) { return pool.pages.base == pages.base; });
  return pages;
}

void UsmPools::for_each_pool(FunctionRef<void(Range)> visit) const {
  for (const auto& [bucket, pools] : pools_) {
    for (const UsmPool& pool : pools) visit(pool.pages);
  }
}

}  // namespace zemem::sim
