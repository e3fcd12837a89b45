#include "cli/report/shape.hpp"

#include "format/snapshot_json.hpp"

namespace zemem::cli::reports {
namespace {

// Values that tell apart, in the specimen's JSON, the kinds that share a JSON type.
constexpr std::uint32_t stack_mark = 1001;
constexpr std::uint32_t device_mark = 1002;
constexpr std::uint32_t line_mark = 1003;
constexpr const char* slots_mark = "slots";
constexpr const char* any_key = "*";

enum class Optionals : std::uint8_t { set, unset };

// A report with one element in each list and map.
nlohmann::json specimen(Optionals optionals) {
  const auto maybe = [optionals](auto value) {
    return optionals == Optionals::set ? std::optional(value) : std::nullopt;
  };
  const snapshot::StackIndex stack = maybe(stack_mark);
  const snapshot::DeviceIndex device = maybe(device_mark);
  const snapshot::Memory memory{.kinds = {{any_key, {}}}, .history = {snapshot::Sample{}}};
  const snapshot::Slab slab{.opened_at = stack,
                            .runs = maybe(std::vector{snapshot::Run{.slots = slots_mark}})};

  snapshot::Report report;
  report.process.rank = maybe(std::int64_t{});
  report.settings[any_key] = "";
  report.devices.push_back({.budget = maybe(Bytes{}), .memory = memory});
  report.host = memory;
  report.stacks.push_back({snapshot::Frame{.line = line_mark}});
  report.sites.push_back({.stack = stack});
  report.pools.push_back({.device = device, .slabs = {slab}});
  report.blocks.push_back({.device = device, .allocated_at = stack, .freed_at = stack});
  report.recent_calls.emplace_back();
  report.findings.push_back({.device = device, .details = {""}, .places = {snapshot::Place{.stack = stack}}});
  return report;
}

Shape::Kind kind_in_specimen(const nlohmann::json& value) {
  using enum Shape::Kind;
  if (value.is_object()) return value.contains(any_key) ? map : record;
  if (value.is_array()) return value.size() == 1 ? list : tuple;
  if (value == slots_mark) return slots;
  if (value == nlohmann::json(snapshot::Hex{})) return address;
  if (value.is_string()) return text;
  if (value.is_boolean()) return boolean;
  if (value.is_number_float()) return seconds;
  if (value == stack_mark) return stack_index;
  if (value == device_mark) return device_index;
  if (value == line_mark) return line;
  return value.is_number_unsigned() ? count : integer;
}

Shape shape_of(const std::string& key, const nlohmann::json& set, const nlohmann::json& unset) {
  Shape shape{.kind = kind_in_specimen(set),
              .key = key,
              .nullable = unset.is_null(),
              .bulky = key == "blocks" || key == "slabs" || key == "history" || key == "recent_calls"};
  if (!set.is_structured()) return shape;
  auto twin = (shape.nullable ? set : unset).begin();
  for (const auto& part : set.items()) shape.parts.push_back(shape_of(part.key(), part.value(), *twin++));
  return shape;
}

}  // namespace

const Shape& report_shape() {
  static const Shape shape = shape_of("", specimen(Optionals::set), specimen(Optionals::unset));
  return shape;
}

const char* expectation(Shape::Kind kind) {
  using enum Shape::Kind;
  switch (kind) {
    case record:
    case map:
      return "an object";
    case tuple:
    case list:
      return "a list";
    case text:
   case slots:
      return "text";
    case address:
      return "an address such as \"0x1000\"";
    case boolean:
      return "true or false";
    case seconds:
      return "a time from 0 to 1e12 seconds";
    case integer:
      return "a whole number";
    case count:
      return "a whole number from 0 to 2^64-1";
    case line:
    case stack_index:
    case device_index:
      break;
  }
  return "a whole number from 0 to 2^32-1";
}

}  // namespace zemem::cli::reports
