#include "diagnostics/code_map.hpp"

#include <algorithm>

#include "format/user_frame.hpp"
#include "support/preload_facts.hpp"
#include "support/text.hpp"

namespace zemem {
namespace {

bool is_plumbing(std::string_view library) {
  constexpr std::array<std::string_view, 7> prefixes{
      "libzemem_layer",         "libzemem_dispatch",   "libzemem_preload", "libze_loader",
      "libze_validation_layer", "libze_tracing_layer", "libasan"};
  return std::ranges::any_of(prefixes, [&](auto prefix) { return file_name(library).starts_with(prefix); });
}

}  // namespace

void CodeMap::update_objects() {
  if (!objects_.update()) return;
  call_sites_.clear();
  observers_.on_unload();
}

void CodeMap::notice_unloads() {
  const PreloadFacts* facts = &zememPreloadFacts;
  if (facts != nullptr && facts->unloads_begun == unloads_noticed_.load(std::memory_order_acquire)) return;
  // While a dlclose is in progress the two counts differ, so every stack capture takes this slow path.
  const LockGuard guard(lock_);
  const std::uint64_t ended = facts == nullptr ? 0 : facts->unloads_ended.load();
  update_objects();
  unloads_noticed_.store(ended, std::memory_order_release);
}

void CodeMap::identify(LoadedObject& object) {
  ObjectFile file = object.identify();
  if (is_plumbing(object.name)) {
    object.role = ObjectRole::plumbing;
  } else if (observers_.is_interpreter(object)) {
    object.role = is_python_binary(file.path) ? ObjectRole::interpreter : ObjectRole::embeds_interpreter;
  }
  object.file = locations_.intern(std::move(file));
}

CallSite CodeMap::describe(Address return_address) {
  // One byte back from a return address is inside the call, and so on the right line.
  const Address call = return_address - 1;
  LoadedObject* object = objects_.find(call);
  if (object == nullptr) return {locations_.intern(CodeLocation{locations_.intern(ObjectFile{}), call})};
  if (object->file == nullptr) identify(*object);
  return {locations_.intern(CodeLocation{object->file, call - object->bias}), object->role};
}

std::vector<CallSite> CodeMap::look_up(std::span<const NativeFrame> frames) {
  std::vector<CallSite> sites;
  sites.reserve(frames.size());
  const LockGuard guard(lock_);
  update_objects();
  for (const NativeFrame& frame : frames) {
    auto known = call_sites_.find(frame.return_address);
    if (known == call_sites_.end())
      known = call_sites_.emplace(frame.return_address, describe(frame.return_address)).first;
    sites.push_back(known->second);
  }
  return sites;
}

}  // namespace zemem
