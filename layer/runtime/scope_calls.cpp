#include "runtime/scope_calls.hpp"

#include <algorithm>
#include <cstring>

namespace zemem {
namespace {

// With all that the threads have counted so far.
Statistics* current_statistics(Runtime* layer) {
  if (layer == nullptr) return nullptr;
  layer->threads.publish_all();
  return &layer->statistics;
}

struct NamedSite {
  Kind kind;
  std::string stack;
  Bytes bytes = 0;
  std::uint64_t blocks = 0;
};

// Stacks that differ only in folded frames read the same, and become one site.
std::vector<NamedSite> name_sites(const std::vector<Scopes::Site>& sites, Diagnostics& diagnostics) {
  const bool shows_all = diagnostics.settings.frames == FramesMode::all;
  std::map<std::pair<Kind, std::string>, NamedSite> merged;
  for (const Scopes::Site& site : sites) {
    const std::vector<std::string> lines = stack_lines(diagnostics.symbols.resolve(site.stack),
                                                       shows_all ? Folding::none : Folding::runtime_frames);
    const std::string stack = fmt::to_string(fmt::join(lines, "\n"));
    NamedSite& sum = merged.try_emplace({site.kind, stack}, NamedSite{site.kind, stack}).first->second;
    sum.bytes += site.bytes;
    sum.blocks += site.blocks;
  }
  std::vector<NamedSite> named;
  named.reserve(merged.size());
  for (auto& [key, site] : merged) named.push_back(std::move(site));
  std::ranges::stable_sort(named, std::greater{}, &NamedSite::bytes);
  return named;
}

}  // namespace

ze_result_t begin_scope(Runtime* layer, zemem_scope_t* scope) {
  if (scope == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  *scope = open_scopes().begin(current_statistics(layer));
  return ZE_RESULT_SUCCESS;
}

ze_result_t end_scope(Runtime* /*layer*/, zemem_scope_t scope) {
  return open_scopes().end(scope) ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t get_scope_stats(Runtime* layer, zemem_scope_t scope, zemem_scope_stats_t* stats) {
  if (stats == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  if (stats->size < sizeof stats->size) return ZE_RESULT_ERROR_INVALID_SIZE;
  const std::optional<Bytes> peak = open_scopes().peak_of(scope, current_statistics(layer));
  if (!peak) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  const bool sees_every_block = layer == nullptr || (layer->settings.checks.gives_every_block_a_stack &&
                                                     !layer->diagnostics.runtimes.has_replaceable_pool());
  const zemem_scope_stats_t whole{std::min(stats->size, sizeof(zemem_scope_stats_t)), *peak,
                                  static_cast<ze_bool_t>(sees_every_block)};
  std::memcpy(stats, &whole, whole.size);
  return ZE_RESULT_SUCCESS;
}

ze_result_t get_scope_sites(Runtime* layer, zemem_scope_t scope, zemem_moment_t moment,
                            zemem_pfnSiteVisitor_t visit, void* user_data) {
  if (visit == nullptr) return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
  const bool is_now = moment == ZEMEM_MOMENT_NOW;
  if (!is_now && moment != ZEMEM_MOMENT_PEAK) return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  auto sites = open_scopes().sites_of(scope, is_now ? Scopes::Moment::now : Scopes::Moment::peak);
  if (!sites) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  if (layer == nullptr) return ZE_RESULT_SUCCESS;
  std::erase_if(*sites, [&](const Scopes::Site& site) {
    return is_now && !layer->diagnostics.runtimes.is_programs(site.bytes / site.blocks, site.stack);
  });
  for (const NamedSite& site : name_sites(*sites, layer->diagnostics)) {
    const std::string kind(name_of(site.kind));
    const zemem_site_t shown{site.bytes, site.blocks, kind.c_str(), site.stack.c_str()};
    visit(&shown, user_data);
  }
  return ZE_RESULT_SUCCESS;
}

}  // namespace zemem
