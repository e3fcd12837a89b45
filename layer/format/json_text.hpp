// JSON as text. The library behind it is slow to compile, so one file includes it for the whole layer.
#pragma once

#include <string>
#include <string_view>

#include "format/snapshot.hpp"

namespace zemem {

// Both replace bytes that are not UTF-8.
std::string to_json_text(const snapshot::Report& report);
std::string to_json_string(std::string_view text);

}  // namespace zemem
