// levelZeroAlloc: can this device allocate so much? A plain Level Zero program that needs no layer.
#include <CLI/CLI.hpp>

#include "probe/probe.hpp"
#include "support/text.hpp"

namespace zemem::samples {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

template <typename Parse>
auto parse_argument(const std::string& name, const std::string& text, Parse parse) {
  try {
    return parse(text);
  } catch (const BadValue& bad) {
    throw BadValue("bad value '" + printable(text.substr(0, 200)) + "' for " + name + ": " + bad.what());
  }
}

std::vector<Kind> parse_kinds(std::string_view text) {
  const std::string word = lowercase(trimmed(text));
  if (word == "all") return {all_kinds.begin(), all_kinds.end()};
  for (const Kind kind : all_kinds) {
    if (word == kind_name(kind)) return {kind};
  }
  throw BadValue("it is not shared, device, host or all");
}

int probe_command(int count, char** arguments) {
  CLI::App app("Tries to allocate shared, device and host memory through Level Zero.", "levelZeroAlloc");
  app.set_version_flag("--version", "levelZeroAlloc " ZEMEM_VERSION);
  app.footer("The status is 1 if an allocation or its verification failed, and 2 for a bad argument.");
  Request request;
  std::vector<std::string> size_words;
  std::string device = "0";
  std::string kind = "all";
  CLI::Option* size = app.add_option("SIZE", size_words, "Such as 4096, 64k, 5 GiB, 1.5GB or 0x1000");
  size->type_name("");
  bool find_max = false;
  app.add_flag("--find-max", find_max, "Search for the largest size that can be allocated")->excludes(size);
  bool relaxed = false;
  app.add_flag("--relaxed", relaxed, "Ask the driver to allow sizes over maxMemAllocSize");
  app.add_flag("--verify", request.verify, "Write and read back the first and the last page");
  app.add_option("--device", device, "Which device, from 0 [0]")->type_name("N");
  app.add_option("--kind", kind, "shared, device, host or all [all]")->type_name("KIND");
  app.add_flag("--json", request.json, "Print JSON");
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_status;
  }

  if (*size) {
    request.size = parse_argument("SIZE", CLI::detail::join(size_words, " "), parse_size);
  } else if (!find_max) {
    throw BadValue("give a SIZE, such as 5GiB, or --find-max; see --help");
  }
  request.device = parse_argument("--device", device, parse_count);
  request.kinds = parse_argument("--kind", kind, parse_kinds);
  request.limits = relaxed ? Limits::relaxed : Limits::standard;
  return run_probe(request) ? 0 : failure_status;
}

}  // namespace
}  // namespace zemem::samples

int main(int count, char** arguments) {
  using namespace zemem::samples;
  try {
    return probe_command(count, arguments);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "levelZeroAlloc: %s\n", error.what());
    return dynamic_cast<const zemem::BadValue*>(&error) != nullptr ? usage_status : failure_status;
  }
}
