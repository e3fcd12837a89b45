#include "cli/report/parse.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "cli/report/wording.hpp"
#include "format/function_name.hpp"
#include "format/snapshot_json.hpp"
#include "support/text.hpp"

namespace zemem::cli::reports {
namespace {

using nlohmann::json;

// Bounds the memory that parsing will take. The JSON library has no such limits, and its parser callback,
// which could count, takes quadratic time on a long list of objects.
void require_within_limits(std::string_view text) {
  std::ptrdiff_t depth = 0;
  std::size_t values = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') {
      while (++at < text.size() && text[at] != '"') at += text[at] == '\\' ? 1 : 0;
    }
    const bool opens = letter == '{' || letter == '[';
    if (opens && std::cmp_greater(++depth, most_depth))
      throw BadFile(fmt::format("is too deep: it has over {} levels", most_depth));
    if ((opens || letter == ',') && ++values > most_values)
      throw BadFile(fmt::format("is too large: it has over {} values", most_values));
    if (letter == '}' || letter == ']') --depth;
  }
}

// Null for valid JSON that is not an object.
json parse_object(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  const std::string_view body = trimmed(text.substr(text.starts_with(byte_order_mark) ? 3 : 0));
  if (body.empty()) throw BadFile("is empty");
  if (!body.starts_with('{')) {
    if (json::accept(text)) return nullptr;
    throw BadFile("is not a zemem report: it is not JSON");
  }
  require_within_limits(text);
  try {
    return json::parse(text);
  } catch (const json::parse_error& error) {
    // A file system that lost the end of a file may leave zeroes in its place.
    if (error.byte > text.size() || text[error.byte - 1] == '\0') {
      throw BadFile(fmt::format("is cut short: it ends after {}, before its JSON does",
                                counted(error.byte - 1, "byte")));
    }
    throw BadFile(
        fmt::format("is not a zemem report, or is damaged: its JSON is invalid at byte {}", error.byte));
  } catch (const json::out_of_range&) {
    throw BadFile("is damaged: it has a number above 1e308");
  }
}

// A call site as format 1 stored it: for all memories together, and for two moments at once.
struct Format1Site {
  snapshot::StackIndex stack;
  bool sampled = false;
  Bytes live_bytes = 0;
  std::uint64_t live_blocks = 0;
  Bytes peak_bytes = 0;
};
ZEMEM_JSON_OBJECT(Format1Site, stack, sampled, live_bytes, live_blocks, peak_bytes)

std::vector<snapshot::Profile> profiles_from(const std::vector<Format1Site>& sites,
                                             const snapshot::Report& report) {
  const snapshot::Usage& usage = report.totals.usage;
  snapshot::Profile peak{
      .moment = snapshot::peak_moment, .requested = usage.peak_requested, .held = usage.peak_held};
  snapshot::Profile live{.moment = snapshot::live_moment,
                         .seconds = report.process.seconds,
                         .requested = usage.requested,
                         .held = usage.held};
  for (const Format1Site& site : sites) {
    if (site.peak_bytes > 0) peak.sites.push_back({site.stack, "", site.peak_bytes, 0, site.sampled});
    if (site.live_bytes > 0)
      live.sites.push_back({site.stack, "", site.live_bytes, site.live_blocks, site.sampled});
  }
  return {peak, live};
}

bool is_new_in_format_2(std::string_view key) {
  return key == "growth" || key == "profiles" || key == "omitted_findings" || key == "has_sycl_pool";
}

// The keys that were added to format 2 together with `objects`.
bool is_added_with_objects(std::string_view key) {
  return key == "objects" || key == "variance" || key == "freed_variance" || key == "near_peak" ||
         key == "omitted_growth_sites";
}

Bytes sample_interval_of(const snapshot::Report& report) {
  const auto setting = report.settings.find("sample-interval");
  try {
    if (setting != report.settings.end()) return parse_size(setting->second);
  } catch (const BadValue&) {
    // Settings are free text in a report, so the default has to do.
  }
  return 2 * MiB;
}

// For a report without those keys. A sampled block stood for at most one sample interval, which bounds the
// variance of each estimate.
void fill_in_added_keys(snapshot::Report& report) {
  const Bytes interval = sample_interval_of(report);
  const auto set_variance = [&](auto& site) {
    if (site.estimated && report.version > 1)
      site.variance = {static_cast<double>(site.bytes) * static_cast<double>(std::min(site.bytes, interval))};
  };
  const auto fill_in = [&](snapshot::Memory& memory) {
    memory.omitted_growth_sites.reset();
    for (snapshot::GrowthSample& sample : memory.growth) std::ranges::for_each(sample.largest, set_variance);
  };
  report.objects.reset();
  for (snapshot::Device& device : report.devices) fill_in(device.memory);
  fill_in(report.host);
  for (snapshot::Profile& profile : report.profiles) {
    for (snapshot::Site& site : profile.sites) {
      if (site.kind != "image") set_variance(site);  // an image is not sampled; its size is the estimate
    }
  }
}

// Checked before any other key, because another version may differ in any way.
void require_known_format(const json& document) {
  if (!document.contains("format") || document["format"] != snapshot::format_name) {
    throw BadFile(
        fmt::format(R"(is not a zemem report: it is JSON without "format": "{}")", snapshot::format_name));
  }
  if (!document.contains("version") || !document["version"].is_number_integer()) return;  // Reader says so
  const json& version = document["version"];
  if (version.get<double>() < 1) throw BadFile("is damaged: there is no version " + version.dump());
  if (version.get<double>() > snapshot::format_version) {
    throw BadFile(fmt::format("is of a newer version: it has format {}, and zemem " ZEMEM_VERSION
                              " reads up to {}. Use the zemem that wrote it",
                              version.dump(), snapshot::format_version));
  }
}

// Copies JSON into the structs, and names the place of a value that does not fit its member. The library's
// own conversions cannot be used for this: they turn a size of -1 or 1e300 into some other number.
class Reader {
 public:
  explicit Reader(const json& document)
      : document_(document),
        is_format_1_(document.value("version", json()) == 1),
        has_objects_(document.contains("objects")) {}

  snapshot::Report report() {
    snapshot::Report report;
    read(document_, report);
    if (is_format_1_) {
      report.stacks = read_key<std::vector<snapshot::Stack>>("stacks");
      report.profiles = profiles_from(read_key<std::vector<Format1Site>>("sites"), report);
    } else {
      report.stacks = read_stacks();
    }
    if (!has_objects_) fill_in_added_keys(report);
    if (document_.contains("later_failure"))
      report.later_failure = read_key<snapshot::LaterFailure>("later_failure");
    return report;
  }

  snapshot::LoggedFinding logged_finding() {
    snapshot::LoggedFinding logged;
    read(document_, logged);
    document_["text"].get_to(logged.text);  // a finding with deep stacks is printed whole
    return logged;
  }

 private:
  template <typename Value>
  Value read_key(const char* key) {
    Value value;
    path_.push_back(key);
    if (!document_.contains(key)) fail("is missing");
    read(document_[key], value);
    path_.pop_back();
    return value;
  }

  std::vector<snapshot::Stack> read_stacks() {
    const auto frames = read_key<std::vector<snapshot::Frame>>("frames");
    const auto indices = read_key<std::vector<std::vector<std::uint32_t>>>("stacks");
    Bytes size = 0;
    for (std::size_t stack = 0; stack < indices.size(); ++stack) {
      for (const std::uint32_t index : indices[stack]) {
        if (index >= frames.size()) {
          throw BadFile(fmt::format("is damaged: /stacks/{} names frame {}, but the report has {}", stack,
                                    index, counted(frames.size(), "frame")));
        }
        const snapshot::Frame& frame = frames[index];
        size += sizeof frame + frame.function.size() + frame.file.size() + frame.library.size();
      }
    }
    if (size > most_stack_bytes)
      throw BadFile(fmt::format("is too large: its stacks take over {}", brief_size(most_stack_bytes)));
    std::vector<snapshot::Stack> stacks(indices.size());
    for (std::size_t stack = 0; stack < indices.size(); ++stack) {
      stacks[stack].reserve(indices[stack].size());
      for (const std::uint32_t index : indices[stack]) stacks[stack].push_back(frames[index]);
    }
    return stacks;
  }

  template <snapshot::Record Type>
  void read(const json& in, Type& out) {
    constexpr bool by_position = snapshot::is_json_array<Type>;
    expect(by_position ? in.is_array() : in.is_object(), by_position ? "a list" : "an object");
    std::size_t position = 0;
    for_each_member(out, [&](const char* name, auto& member) {
      if (is_format_1_ && is_new_in_format_2(name)) return;
      if (!has_objects_ && is_added_with_objects(name)) return;
      if (name == std::string_view("arguments") && !in.contains(name)) return;  // format 2 began without it
      path_.push_back(by_position ? std::to_string(position) : name);
      if (by_position ? position == in.size() : !in.contains(name)) fail("is missing");
      read(by_position ? in[position++] : in[name], member);
      path_.pop_back();
    });
    // The letters of a run are data, and are the one text that is never shortened.
    if constexpr (std::same_as<Type, snapshot::Run>) in[2].get_to(out.slots);
    // A template's name ends with the function, which cutting it like other text would lose.
    if constexpr (std::same_as<Type, snapshot::Frame>) {
      if (const auto& name = in["function"].get_ref<const std::string&>(); name.size() > most_text_bytes)
        out.function = shortened(short_function_name(name), most_text_bytes);
    }
  }

  template <typename Item>
  void read(const json& in, std::vector<Item>& out) {
    expect(in.is_array(), "a list");
    for (const json& item : in) {
      path_.push_back(std::to_string(out.size()));
      read(item, out.emplace_back());
      path_.pop_back();
    }
  }

  template <typename Item>
  void read(const json& in, std::map<std::string, Item>& out) {
    expect(in.is_object(), "an object");
    for (const auto& entry : in.items()) {
      path_.push_back(shown(entry.key(), 40));
      read(entry.value(), out[entry.key()]);
      path_.pop_back();
    }
  }

  template <typename Value>
  void read(const json& in, std::optional<Value>& out) {
    if (in.is_null()) return out.reset();
    read(in, out.emplace());
    if constexpr (std::same_as<std::optional<Value>, snapshot::StackIndex>) {
      // DeviceIndex is the same type, and is always under the key "device".
      const std::string noun = path_.back() == "device" ? "device" : "stack";
      const auto list = document_.find(noun + 's');
      if (list != document_.end() && list->is_array() && *out >= list->size())
        fail(fmt::format("names {} {}, but the report has {}", noun, *out, counted(list->size(), noun)));
    }
  }

  template <std::integral Number>
  void read(const json& in, Number& out) {
    const bool fits = in.is_number_unsigned()
                          ? std::in_range<Number>(in.get<std::uint64_t>())
                          : in.is_number_integer() && std::in_range<Number>(in.get<std::int64_t>());
    if (!fits && std::is_signed_v<Number>) fail("should be a whole number");
    if (!fits) fail(fmt::format("should be a whole number from 0 to 2^{}-1", 8 * sizeof(Number)));
    in.get_to(out);
  }

  void read(const json& in, bool& out) {
    expect(in.is_boolean(), "true or false");
    in.get_to(out);
  }

  void read(const json& in, double& seconds) {
    expect(in.is_number() && in.get_to(seconds) >= 0 && seconds <= 1e12, "a time from 0 to 1e12 seconds");
  }

  void read(const json& in, snapshot::Variance& out) {
    expect(in.is_number() && in.get_to(out.square_bytes) >= 0 && out.square_bytes <= 1e60,
           "a number from 0 to 1e60");
  }

  void read(const json& in, std::string& out) {
    expect(in.is_string(), "text");
    out = shortened(in.get_ref<const std::string&>(), most_text_bytes);
  }

  void read(const json& in, snapshot::Hex& out) {
    constexpr const char* expected = R"(an address such as "0x1000")";
    expect(in.is_string() && in.get_ref<const std::string&>().starts_with("0x"), expected);
    const std::string_view text = in.get_ref<const std::string&>();
    const auto parsed = std::from_chars(text.begin() + 2, text.end(), out.value, 16);
    expect(parsed.ec == std::errc{} && parsed.ptr == text.end(), expected);
  }

  void expect(bool is_so, const char* expected) const {
    if (!is_so) fail(std::string("should be ") + expected);
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw BadFile(fmt::format("is damaged: {} {}", path_.to_string(), problem));
  }

  const json& document_;
  bool is_format_1_;
  bool has_objects_;
  json::json_pointer path_;  // of the value that is being read
};

}  // namespace

snapshot::Report parse_report(std::string_view text) {
  const json document = parse_object(text);
  require_known_format(document);
  return Reader(document).report();
}

snapshot::LoggedFinding parse_logged_finding(std::string_view text) {
  const json document = parse_object(text);
  if (!document.is_object()) throw BadFile("is no finding");
  return Reader(document).logged_finding();
}

}  // namespace zemem::cli::reports
