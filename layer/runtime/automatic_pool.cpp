#include "runtime/automatic_pool.hpp"

#include "settings/environment.hpp"

namespace zemem {
namespace {

bool may_calls_pass_by = false;

}  // namespace

void note_that_calls_may_pass_by() { may_calls_pass_by = true; }

std::optional<std::string> reason_against_pooling(const Settings& settings) {
  if (settings.pool != PoolMode::automatic) return std::nullopt;
  if (const auto launcher = launcher_variable())
    return *launcher + " shows a launcher, whose ranks export memory";
  if (may_calls_pass_by) return "with this loader, a free could pass the layer by during a late zesInit";
  return std::nullopt;
}

}  // namespace zemem
