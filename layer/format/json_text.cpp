#include "format/json_text.hpp"

#include "format/snapshot_json.hpp"

namespace zemem {
namespace {
std::string dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}
}  // namespace

std::string to_json_text(const snapshot::Report& report) { return dump(report) + '\n'; }
std::string to_json_string(std::string_view text) { return dump(text); }

}  // namespace zemem
