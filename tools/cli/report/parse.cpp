#include "cli/report/parse.hpp"

#include <bit>
#include <charconv>
#include <utility>

#include "cli/report/shape.hpp"
#include "cli/report/wording.hpp"
#include "format/snapshot_json.hpp"
#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

using nlohmann::json;
using Kind = Shape::Kind;

bool is_address(std::string_view text) {
  Address value = 0;
  const char* end = text.data() + text.size();
  if (!text.starts_with("0x")) return false;
  const auto parsed = std::from_chars(text.data() + 2, end, value, 16);
  return parsed.ec == std::errc{} && parsed.ptr == end;
}

// Checks the parser's events against the report's shape, and keeps only the values that are wanted. The
// library's own conversions would wrap a negative size, and could not say where a fault is.
class CheckedDocument final : public json::json_sax_t {
 public:
  CheckedDocument(std::string_view text, Extent extent) : text_(text), extent_(extent) {}

  bool null() override {
    return scalar(nullptr, [](const Shape& shape) { return shape.nullable; });
  }
  bool boolean(bool value) override {
    return scalar(value, [](const Shape& shape) { return shape.kind == Kind::boolean; });
  }
  bool number_integer(std::int64_t value) override {
    return scalar(value, [](const Shape& shape) { return shape.kind == Kind::integer; });
  }
  bool number_unsigned(std::uint64_t value) override {
    return scalar(value, [&](const Shape& shape) { return admit_whole_number(shape.kind, value); });
  }
  bool number_float(double value, const std::string& /*as_written*/) override {
    return scalar(value, [&](const Shape& shape) { return shape.kind == Kind::seconds && is_time(value); });
  }
  bool string(std::string& value) override {
    return scalar(value, [&](const Shape& shape) {
      if (shape.kind != Kind::slots && value.size() > most_text_bytes)
        value = shortened(value, most_text_bytes);
      return shape.kind == Kind::address ? is_address(value)
                                         : shape.kind == Kind::text || shape.kind == Kind::slots;
    });
  }
  bool binary(json::binary_t& /*only_in_binary_formats*/) override { return false; }
  bool start_object(std::size_t /*size*/) override {
    return open(json::value_t::object, Kind::record, Kind::map);
  }
  bool start_array(std::size_t /*size*/) override {
    return open(json::value_t::array, Kind::tuple, Kind::list);
  }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    levels_.back().key = name;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const json::exception& /*error*/) override {
    if (!document_.is_object()) throw BadFile("is not a zemem report: it is not JSON");
    // A file system that lost a file's tail may leave zeroes in its place.
    if (position > text_.size() || text_[position - 1] == '\0') {
      throw BadFile(
          fmt::format("is cut short: it ends after {}, before its JSON does", counted(position - 1, "byte")));
    }
    throw BadFile(
        fmt::format("is not a zemem report, or is damaged: its JSON is invalid at byte {}", position));
  }

  // The format and version are judged first, as another version's shape may differ in any way.
  snapshot::Report report() const {
    const auto format = document_.find("format");
    if (format == document_.end() || *format != snapshot::format_name) {
      throw BadFile(
          fmt::format(R"(is not a zemem report: it is JSON without "format": "{}")", snapshot::format_name));
    }
    if (const auto version = document_.find("version"); version != document_.end()) {
      const auto number = version->get<std::int64_t>();
      if (number > snapshot::format_version) {
        throw BadFile(fmt::format("is of a newer version: it has format {}, and zemem " ZEMEM_VERSION
                                  " reads up to {}. Use the zemem that wrote it",
                                  number, snapshot::format_version));
      }
      if (number < 1) throw BadFile(fmt::format("is damaged: there is no version {}", number));
    }
    if (!fault_.empty()) throw BadFile("is damaged: " + fault_);
    require_index(highest_stack_, document_.at("stacks").size(), "stack");
    require_index(highest_device_, document_.at("devices").size(), "device");
    return document_.get<snapshot::Report>();
  }

 private:
  // An open object or array. It has no shape if it is unknown or wrong, and no value if it is not kept.
  struct Level {
    const Shape* shape = nullptr;
    json* value = nullptr;
    bool is_object = false;
    std::string key;
    std::size_t length = 0;
    std::uint64_t parts_seen = 0;  // a bit each
  };

  struct HighestIndex {
    std::optional<std::uint64_t> value;
    std::string path;
  };

  static bool is_time(double seconds) { return seconds >= 0 && seconds <= 1e12; }

  static void require_index(const HighestIndex& index, std::size_t size, std::string_view noun) {
    if (!index.value || *index.value < size) return;
    throw BadFile(fmt::format("is damaged: {} names {} {}, but the report has {}", index.path, noun,
                              *index.value, counted(size, noun)));
  }

  bool admit_whole_number(Kind kind, std::uint64_t value) {
    if (kind == Kind::stack_index || kind == Kind::device_index) {
      HighestIndex& highest = kind == Kind::stack_index ? highest_stack_ : highest_device_;
      if (value > highest.value) highest = {value, path()};
    } else if (kind != Kind::line) {
      return kind == Kind::count || (kind == Kind::seconds && is_time(static_cast<double>(value))) ||
             (kind == Kind::integer && std::in_range<std::int64_t>(value));
    }
    return std::in_range<std::uint32_t>(value);
  }

  std::string path() const {
    std::string path;
    for (const Level& level : levels_) {
      path += '/' + (level.is_object ? shown(level.key, 40) : std::to_string(level.length - 1));
    }
    return path;
  }

  // The shape of the value that begins now, or null where it is to be ignored.
  const Shape* next_shape() {
    if (++values_ > most_values)
      throw BadFile(fmt::format("is too large: it has over {} values", most_values));
    if (levels_.empty()) return &report_shape();
    Level& level = levels_.back();
    std::size_t part = level.length++;
    if (level.shape == nullptr) return nullptr;
    const std::vector<Shape>& parts = level.shape->parts;
    if (level.shape->kind == Kind::list || level.shape->kind == Kind::map) part = 0;
    if (level.shape->kind == Kind::record)
      part = std::ranges::find(parts, level.key, &Shape::key) - parts.begin();
    if (part >= parts.size()) return nullptr;
    level.parts_seen |= std::uint64_t{1} << part;
    return &parts[part];
  }

  void note_mismatch(const Shape& shape) {
    if (fault_.empty()) fault_ = fmt::format("{} should be {}", path(), expectation(shape.kind));
  }

  template <typename Value>
  json* keep(const Value& value) {
    if (levels_.empty()) return &(document_ = json(value));
    const Level& level = levels_.back();
    if (level.value == nullptr) return nullptr;
    return level.is_object ? &((*level.value)[level.key] = json(value)) : &level.value->emplace_back(value);
  }

  template <typename Value, typename Fits>
  bool scalar(const Value& value, Fits fits) {
    const Shape* shape = next_shape();
    if (shape == nullptr) return true;
    if (fits(*shape)) {
      keep(value);
    } else {
      note_mismatch(*shape);
    }
    return true;
  }

  bool open(json::value_t type, Kind fixed, Kind uniform) {
    if (levels_.size() == most_depth)
      throw BadFile(fmt::format("is too deep: it has over {} levels", most_depth));
    const Shape* shape = next_shape();
    if (shape != nullptr && shape->kind != fixed && shape->kind != uniform) {
      note_mismatch(*shape);
      shape = nullptr;
    }
    json* value = shape != nullptr ? keep(type) : nullptr;
    if (value != nullptr && shape->bulky && extent_ == Extent::outline) value = nullptr;
    levels_.push_back({.shape = shape, .value = value, .is_object = type == json::value_t::object});
    return true;
  }

  bool close() {
    const Shape* shape = levels_.back().shape;
    const std::size_t first_absent = std::countr_one(levels_.back().parts_seen);
    levels_.pop_back();
    const bool fixed = shape != nullptr && (shape->kind == Kind::record || shape->kind == Kind::tuple);
    if (fixed && first_absent < shape->parts.size() && fault_.empty()) {
      fault_ = fmt::format("{}/{} is missing", path(), shape->parts[first_absent].key);
    }
    return true;
  }

  std::string_view text_;
  Extent extent_;
  json document_;
  std::vector<Level> levels_;
  std::size_t values_ = 0;
  std::string fault_;  // the first one
  HighestIndex highest_stack_;
  HighestIndex highest_device_;
};

}  // namespace

snapshot::Report parse_report(std::string_view text, Extent extent) {
  if (trimmed(text).empty()) throw BadFile("is empty");
  CheckedDocument document(text, extent);
  json::sax_parse(text, &document);
  return document.report();
}

}  // namespace zemem::cli::reports
