// Makes one module of several, and a small one of a large one.
#pragma once

#include <unordered_set>

#include "simulator/instrument/module.hpp"

namespace zemem::sim::ir {

// Each import becomes the first export of that name. Imports with none stay, for the engine's own library.
Module link(std::vector<Module> inputs);

// The globals and functions that these use, directly or not, and they themselves.
std::unordered_set<Id> reachable_from(const Module& module, std::vector<Id> roots);

// A module with only these entry points, these other globals and functions, and what they need.
Module prune(const Module& module, std::vector<EntryPoint> entry_points, std::vector<Id> roots = {});

}  // namespace zemem::sim::ir
