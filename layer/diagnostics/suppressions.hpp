// Rules of the form finding-id:pattern that silence findings.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "format/finding_id.hpp"
#include "format/snapshot.hpp"

namespace zemem {

class Suppressions {
 public:
  static constexpr Bytes largest_file = 1 * MiB;

  // A bad line becomes a complaint, and the other lines still hold.
  static Suppressions parse(std::string_view text, std::string_view source);
  static Suppressions load(const std::string& path);

  // `frames` are those of all the finding's stacks.
  bool silences(FindingId id, std::span<const snapshot::Frame> frames);
  // Those that have matched no finding so far, each as "FILE:LINE: id:pattern".
  std::vector<std::string> unused_rules() const;
  bool empty() const { return rules_.empty(); }
  const std::vector<std::string>& complaints() const { return complaints_; }

 private:
  struct Rule {
    std::optional<FindingId> id;        // none for *
    std::vector<std::string> patterns;  // each must match a frame
    std::string source;
    bool has_matched = false;
  };

  static Rule parse_rule(std::string_view line);

  std::vector<Rule> rules_;
  std::vector<std::string> complaints_;
};

}  // namespace zemem
