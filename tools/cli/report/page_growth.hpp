// What grew, as the page's data: over one run, between two reports, and in driver objects. data.js describes
// it.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>

#include "cli/report/diff.hpp"
#include "cli/report/growth.hpp"
#include "cli/report/stack_table.hpp"

namespace zemem::cli::reports {

// Each of these adds the stacks that it names to `table`.
nlohmann::json growth_json(StackTable& table, const Growth& growth, std::size_t most_samples);
nlohmann::json comparison_json(StackTable& table, const Comparison& comparison);
nlohmann::json objects_json(StackTable& table, const snapshot::Report& report);

}  // namespace zemem::cli::reports
