#include "simulator/kernels/shadow_checks.hpp"

#include <algorithm>

#include "simulator/faults/watch.hpp"
#include "simulator/state.hpp"

namespace zemem::sim {
namespace {

// A watched group runs a few hundred times as long.
constexpr std::uint64_t items_of_watched_launch = 8192, watched_items = 1024, least_watched_groups = 2;
// The taint of a local byte that nothing has written.
constexpr std::uint64_t never_written = UINT64_MAX;

std::uint64_t product_of(const Dimensions& sizes) { return std::uint64_t{sizes[0]} * sizes[1] * sizes[2]; }

// The group that this thread runs.
struct GroupShadow {
  // The offset in all local objects, if the bytes are in one.
  std::optional<Bytes> find(Address address, Bytes size) const {
    for (std::size_t index = 0; index < addresses.size(); ++index) {
      if (Range{addresses[index], locals[index].size}.covers({address, size}))
        return locals[index].base + (address - addresses[index]);
    }
    return std::nullopt;
  }

  std::uint64_t number = 0;
  bool is_watched = false;
  std::span<const Range> locals;
  std::vector<Address> addresses;
  LocalRaces races;
  std::vector<std::uint64_t> taints;  // one for each byte
};

GroupShadow& own_group() {
  // On the heap, as the process has little room for the thread-local variables of libraries that it opens.
  thread_local const auto group = std::make_unique<GroupShadow>();
  return *group;
}

std::uint64_t read_local_taint(const LaunchData* /*launch*/, Address address, Bytes size,
                               std::uint64_t origin) noexcept {
  const GroupShadow& group = own_group();
  const std::optional<Bytes> offset = group.find(address, size);
  if (!offset) return 0;
  const std::span<const std::uint64_t> taints = std::span(group.taints).subspan(*offset, size);
  if (std::ranges::find(taints, 0U) != taints.end()) return 0;
  return taints.front() != never_written ? taints.front() : origin | taint::is_local | *offset;
}

void write_local_taint(const LaunchData* /*launch*/, Address address, Bytes size,
                       std::uint64_t taint) noexcept {
  GroupShadow& group = own_group();
  if (const std::optional<Bytes> offset = group.find(address, size))
    std::ranges::fill(std::span(group.taints).subspan(*offset, size), taint);
}

}  // namespace

Range unwatched_groups_of(const Launch& launch) {
  const std::uint64_t size = product_of(launch.group_size), count = product_of(launch.group_count);
  const std::uint64_t first = std::max(watched_items / size, least_watched_groups);
  return count <= items_of_watched_launch / size || count <= first ? Range{}
                                                                   : Range{first, count - 1 - first};
}

ShadowChecks::ShadowChecks(const Launch& launch, const RewrittenKernel& kernel, LaunchFindings& findings,
                           LaunchData& data)
    : launch_(launch), kernel_(kernel), findings_(findings), unwatched_(unwatched_groups_of(launch)) {
  data.shadow_checks = this;
  serve_local_checks(data);
  if (kernel.shadow.marks_writes) serve_device_checks(data);
}

void ShadowChecks::serve_local_checks(LaunchData& data) {
  for (const LocalObject& object : kernel_.shadow.locals) {
    locals_.push_back({locals_.empty() ? 0 : locals_.back().end(),
                       object.parameter ? launch_.arguments[*object.parameter].local_size : object.size});
  }
  data.is_group_watched = [](const LaunchData* /*own*/) noexcept -> std::uint64_t {
    return own_group().is_watched ? 1 : 0;
  };
  data.place_local = [](const LaunchData* /*own*/, std::uint64_t object, Address address) noexcept {
    own_group().addresses[object] = address;
  };
  data.note_acquire = [](const LaunchData* /*own*/) noexcept { own_group().races.note_acquire(); };
  data.note_local_access = [](const LaunchData* own, std::uint64_t site, Address address, Bytes size,
                              std::uint64_t position) noexcept {
    GroupShadow& group = own_group();
    const std::optional<Bytes> offset = group.find(address, size);
    if (!offset) return;
    if (const auto race = group.races.add(
            site, *offset, {static_cast<const std::byte*>(pointer_to(address)), size}, position))
      own->shadow_checks->on_race(*race, size);
  };
  data.read_local_taint = read_local_taint;
  data.write_local_taint = write_local_taint;
}

void ShadowChecks::serve_device_checks(LaunchData& data) {
  const std::lock_guard hold(state().lock);
  UnsetBytes& unset = state().heap.unset_bytes();
  for (std::size_t index = 0; kernel_.bounds && index < kernel_.bounds->objects.size(); ++index) {
    const MemoryObject& object = *data.objects[index];
    has_unset_.push_back(object.memory != guards::Memory::block || unset.may_be_unset(object.extent) ? 1 : 0);
  }
  data.shadowed = unset.shadowed();
  data.shadow_distance = unset.distance();
  data.has_unset = has_unset_.data();
  data.mark_written = [](const LaunchData* /*own*/, Address address, Bytes size) noexcept {
    const std::lock_guard held(state().lock);
    state().heap.unset_bytes().mark_written({address, size});
  };
  data.report_unset = [](const LaunchData* own, std::uint64_t taint) noexcept {
    own->shadow_checks->on_unset_read(taint);
  };
}

void ShadowChecks::start_group(std::uint64_t number) const {
  GroupShadow& group = own_group();
  group.number = number;
  group.is_watched = !locals_.empty() && !unwatched_.contains(number);
  if (!group.is_watched) return;
  const ShadowPlan& plan = kernel_.shadow;
  group.locals = locals_;
  group.addresses.assign(locals_.size(), 0);
  if (!plan.race_sites.empty())
    group.races.start(locals_.back().end(), plan.race_sites, kernel_.sub_group_size);
  group.taints.clear();
  for (std::size_t index = 0; plan.marks_writes && index < locals_.size(); ++index)
    group.taints.resize(locals_[index].end(), plan.locals[index].is_initialised ? 0 : never_written);
}

guards::CheckedAccess ShadowChecks::describe_local(guards::Problem problem, Bytes offset) const {
  const auto object = std::ranges::find_if(locals_, [&](Range one) { return one.contains(offset); });
  return {.problem = problem,
          .memory = guards::Memory::local,
          .object = {0, object->size},
          .offset = static_cast<std::int64_t>(offset - object->base),
          .name = kernel_.shadow.locals[object - locals_.begin()].name,
          .group = own_group().number};
}

void ShadowChecks::on_race(const LocalRaces::Race& race, Bytes size) const {
  const AccessSite& earlier = kernel_.shadow.race_sites[race.earlier.site - 1];
  const AccessSite& later = kernel_.shadow.race_sites[race.later.site - 1];
  guards::CheckedAccess access = describe_local(guards::Problem::race, race.offset);
  access.size = size;
  access.work_item[0] = race.later.work_item;
  access.other = {.access = earlier.access, .work_item = race.earlier.work_item};
  findings_.note(race.later.site * (most_sites + 1) + race.earlier.site, {.kind = later.access,
                                                                          .access = access,
                                                                          .address = race.offset,
                                                                          .line = later.line.get(),
                                                                          .other_line = earlier.line.get()});
}

void ShadowChecks::on_unset_read(std::uint64_t taint) const {
  const std::size_t number = (taint & ~taint::must_not_copy) >> taint::site_shift;
  // A shuffle gives garbage for a work item that takes no part in it.
  const Address place = taint & taint::place_mask;
  const bool is_local = (taint & taint::is_local) != 0;
  if (number - 1 >= kernel_.shadow.unset_sites.size() ||
      (is_local && (locals_.empty() || place >= locals_.back().end())))
    return;
  const AccessSite& site = kernel_.shadow.unset_sites[number - 1];
  guards::CheckedAccess access = is_local ? describe_local(guards::Problem::unset_read, place)
                                          : guards::CheckedAccess{.problem = guards::Problem::unset_read,
                                                                  .memory = guards::Memory::block,
                                                                  .object = {place, site.size}};
  access.size = site.size;
  findings_.note(number, {.access = access, .address = place, .line = site.line.get()});
}

void ShadowChecks::on_divergence(const WorkItem& present, const WorkItem& absent,
                                 std::size_t present_count) const {
  if (!kernel_checks().race || !kernel_.groups) return;
  const auto number_of = [&](const WorkItem& item) {
    const auto [x, y, z] = item.local_id;
    return (std::uint64_t{z} * launch_.group_size[1] + y) * launch_.group_size[0] + x;
  };
  const std::vector<GroupStep>& steps = kernel_.groups->steps;
  const bool has_ended = absent.step == WorkItem::has_ended;
  findings_.note(present.step, {.access = {.problem = guards::Problem::divergence,
                                           .work_item = {number_of(present)},
                                           .group = own_group().number,
                                           .other = {.work_item = number_of(absent), .has_ended = has_ended},
                                           .barrier = {present_count, product_of(launch_.group_size),
                                                       steps[present.step].opcode != spv::OpControlBarrier}},
                                .line = steps[present.step].line.get(),
                                .other_line = has_ended ? nullptr : steps[absent.step].line.get()});
}

}  // namespace zemem::sim
