#include "diagnostics/runtime_blocks.hpp"

#include <algorithm>
#include <cstdlib>

#include "format/block_purpose.hpp"
#include "frameworks/pool_switches.hpp"
#include "frameworks/table.hpp"

namespace zemem {
namespace {

using Switch = FrameworkPool::Switch;

const char* read_variable(const char* name) { return std::getenv(name); }

bool is_switched_on(const FrameworkPool& pool) {
  const auto is_off = [](const Switch& one) { return holds(one.variable, read_variable); };
  return !pool.hides.empty() && !(!pool.switches.empty() && std::ranges::all_of(pool.switches, is_off)) &&
         std::ranges::none_of(pool.is_off_with, [](Variable one) { return holds(one, read_variable); });
}

bool is_switched_by_preload(const FrameworkPool& pool) {
  return std::ranges::all_of(pool.switches, [](const Switch& one) {
    return is_set_by_preload(one, read_variable) && users_choice(one, read_variable).empty();
  });
}

std::string remedy_for_pool(const FrameworkPool& pool) {
  if (pool.switches.empty()) return std::string(pool.remedy);
  std::vector<std::string> settings;
  for (const Switch& one : pool.switches) {
    if (holds(one.variable, read_variable)) {
      settings.push_back(fmt::format("{}={}", one.variable.name, one.variable.value));
    } else if (const std::string_view chosen = users_choice(one, read_variable); !chosen.empty()) {
      return fmt::format("--sycl-pool=replace without {} shows them", chosen);
    }
  }
  if (settings.size() < pool.switches.size()) return "--sycl-pool=replace shows them";
  return fmt::format("it ignores {}", fmt::join(settings, " or "));
}

bool has_size_of_slab(const Framework& framework, Bytes size) {
  return size >= framework.pool.smallest_slab && size <= framework.pool.largest_slab;
}

}  // namespace

bool is_pooling_runtime_loaded() {
  return std::ranges::any_of(frameworks::all, [](const Framework* framework) {
    return !framework->pool.switches.empty() && is_any_library_loaded({*framework->libraries.begin()});
  });
}

// The outermost runtime in the caller's stack whose pool is on. This uses only the libraries' names, since an
// ordinary run should not pay for reading their symbols.
const Framework* RuntimeBlocks::pool_behind_this_call() {
  const Framework* outermost = nullptr;
  for (const Location* location : stacks_.locations(stacks_.capture())) {
    const auto* code = std::get_if<CodeLocation>(location);
    const snapshot::Frame frame{.library = code != nullptr ? code->file->path : ""};
    const Framework* framework = owner_of(frame).framework;
    if (framework != nullptr && is_switched_on(framework->pool)) outermost = framework;
  }
  return outermost;
}

void RuntimeBlocks::on_new_context() {
  if (!is_pooling_runtime_loaded()) return;
  is_present_ = true;
  is_sycls_pool_replaced_ = is_switched_by_preload(frameworks::sycl.pool);
  for (const Framework* framework : frameworks::all) {
    const bool is_on = is_switched_on(framework->pool);
    const bool needs_stacks = (is_on && framework->pool.largest_slab == 0) ||
                              (!framework->kept.calls.empty() && framework->kept.size == 0);
    if (!(is_on || needs_stacks) || !is_any_library_loaded({*framework->libraries.begin()})) continue;
    if (needs_stacks) needs_large_stacks_ = true;
    if (!is_on) continue;
    const LockGuard guard(lock_);
    switched_on_.insert(framework);
  }
  // If every block has a stack, slabs are recognised by their stacks. That is more reliable than the
  // variables, which a runtime may ignore.
  if (sees_every_stack()) return;
  if (const Framework* framework = pool_behind_this_call()) note_pool(*framework);
}

RuntimeBlocks::StackFacts RuntimeBlocks::facts_of(StackId stack) {
  {
    const LockGuard guard(lock_);
    if (const auto known = facts_.find(stack); known != facts_.end()) return known->second;
  }
  const snapshot::Stack frames = symbols_.resolve(stack);
  StackFacts facts{.slab_owner = slab_owner(frames),
                   .is_kept_at_any_size = is_own_block(frames, 0, &Framework::kept)};
  for (const snapshot::Frame& frame : frames) {
    const Framework* framework = owner_of(frame).framework;
    if (framework == nullptr) break;
    if (framework->part_of != nullptr && frame.function.empty()) facts.nameless_runtime = framework->part_of;
    if (framework->header.size != 0) facts.header_writer = framework;
  }
  const LockGuard guard(lock_);
  return facts_[stack] = facts;
}

const Framework* RuntimeBlocks::pool_of(Bytes size, StackId stack) {
  const StackFacts facts = stack == StackId::none ? StackFacts{} : facts_of(stack);
  if (facts.is_kept_at_any_size) return nullptr;
  if (facts.slab_owner != nullptr) return facts.slab_owner;
  const LockGuard guard(lock_);
  const auto likely = std::ranges::find_if(switched_on_, [&](const Framework* framework) {
    return (stack == StackId::none || framework == facts.nameless_runtime) &&
           has_size_of_slab(*framework, size);
  });
  return likely == switched_on_.end() ? nullptr : *likely;
}

void RuntimeBlocks::on_allocation(Bytes size, StackId stack) {
  if (!is_present() || !sees_every_stack() || stack == StackId::none) return;
  if (const Framework* framework = pool_of(size, stack)) note_pool(*framework);
}

void RuntimeBlocks::note_pool(const Framework& framework) {
  {
    const LockGuard guard(lock_);
    if (!noted_.insert(&framework).second) return;
  }
  const std::string sentence = fmt::format("{}'s own pool hides {}; {}", framework.name, framework.pool.hides,
                                           remedy_for_pool(framework.pool));
  const bool is_expected = !settings_.checks.finds_mistakes || settings_.sycl_pool == SyclPoolMode::keep;
  tell_of_blind_spot(sentence, is_expected ? std::string_view() : sentence);
}

void RuntimeBlocks::tell_of_blind_spot(std::string_view remark, std::string_view line) {
  run_log_.add_remark(remark);
  const bool has_verdict = run_log_.needs_every_block();
  if (!has_verdict && !line.empty()) log_.write(LogLevel::warn, "{}", line);
}

bool RuntimeBlocks::has_replaceable_pool() {
  const LockGuard guard(lock_);
  return std::ranges::any_of(sees_every_stack() ? noted_ : switched_on_,
                             [](const Framework* one) { return !one->pool.switches.empty(); });
}

bool RuntimeBlocks::count_if_probe(Bytes size) {
  const auto has_size = [&](const Framework* framework) { return framework->probes.size == size; };
  if (!is_present() || size == 0 || std::ranges::none_of(frameworks::all, has_size)) return false;
  const bool is_probe = is_own_block(symbols_.resolve(stacks_.capture()), size, &Framework::probes);
  probes_ += is_probe ? 1 : 0;
  return is_probe;
}

bool RuntimeBlocks::is_programs(Bytes size, StackId allocated_at) {
  if (!is_present()) return true;
  return pool_of(size, allocated_at) == nullptr &&
         !is_own_block(symbols_.resolve(allocated_at), size, &Framework::kept);
}

const Framework* RuntimeBlocks::header_writer(StackId allocated_at) {
  const bool can_tell = is_present() && sees_every_stack() && allocated_at != StackId::none;
  return can_tell ? facts_of(allocated_at).header_writer : nullptr;
}

}  // namespace zemem
