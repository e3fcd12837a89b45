// Writes JSON text. The JSON library is slow to compile, so json_text.cpp is the only file of the layer that
// includes it.
#pragma once

#include <string>
#include <string_view>

#include "format/logged_finding.hpp"
#include "format/snapshot.hpp"

namespace zemem {

// All write U+FFFD for bytes that are not valid UTF-8.
std::string to_json_text(const snapshot::Report& report);
std::string to_json_text(const snapshot::LaterFailure& failure);
std::string to_json_text(const snapshot::LoggedFinding& finding);  // one line, without its line break
std::string to_json_string(std::string_view text);

}  // namespace zemem
