// The page that --html writes. Its markup, style and scripts are in page/.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/report/diff.hpp"
#include "cli/report/merge.hpp"

namespace zemem::cli::reports {

class Page {
 public:
  // Sets the report of a rank, or replaces it. `reports` is how many there are in all: the more, the less
  // the page keeps of this one. Throws BadRequest if the report lacks the profile that is chosen to open
  // first.
  void set_report(RankIndex rank, snapshot::Report report, std::size_t reports,
                  const ProfileChoice& choice = {});
  // Makes it the page of --diff, of which rank 0 is the old report and rank 1 the new one.
  void set_comparisons(std::span<const Comparison> comparisons);

  // Each rank of `merge` has been set.
  std::string text(const Merge& merge);

 private:
  StackTable stacks_;
  // These are JSON text, which takes far less memory than the structs or the JSON library's values.
  std::vector<std::string> reports_;
  std::string comparisons_ = "null";
};

}  // namespace zemem::cli::reports
