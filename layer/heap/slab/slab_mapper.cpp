#include "heap/slab/slab_mapper.hpp"

#include "diagnostics/stack_index.hpp"

namespace zemem {
namespace {

constexpr std::size_t text_around_run = 20;

char letter_for(SlotState state) {
  if (state.is_live()) return 'L';
  return state.is_freed() ? 'F' : '.';
}

}  // namespace

snapshot::Slab SlabMapper::describe(Slab& slab) {
  snapshot::Slab described{
      .address = {slab.base.get()}, .size = slab.range().size, .opened_at = as_index(slab.segment.stack)};
  if (run_text_left_ > 0) described.runs.emplace();
  slab.for_each_run([&](const Run& run) {
    std::string letters;
    slab.for_each_slot(run, [&](Address /*slot*/, SlotState state) {
      letters += letter_for(state);
      if (!state.is_live()) return;
      described.requested += state.size();
      ++described.live_blocks;
    });
    if (!described.runs) return;
    run_text_left_ -= std::min(run_text_left_, letters.size() + text_around_run);
    described.runs->push_back({slab.address_of(run, 0) - slab.base.get(),
                               size_classes[run.size_class.get()].size, std::move(letters)});
  });
  return described;
}

snapshot::Pool SlabMapper::describe(Pool& pool) {
  snapshot::Pool described{pool.owner().device_index(), std::string(name_of(pool.owner().kind)),
                           pool.is_open(), pool.held()};
  pool.for_each_slab([&](Slab& slab) {
    snapshot::Slab added = describe(slab);
    described.requested += added.requested;
    described.live_blocks += added.live_blocks;
    if (slabs_left_ > 0) {
      --slabs_left_;
      described.slabs.push_back(std::move(added));
    } else {
      ++described.omitted_slabs;
    }
  });
  return described;
}

}  // namespace zemem
