// The one harness that every stage goes through.
#pragma once

#include <functional>
#include <ostream>

#include "tests/support/helpers.h"

namespace headrace::testing {

// An element as the model sees it: its values, or none if it failed.
using ModelStream = std::vector<Ints>;

struct StageCase {
  std::string name;
  std::function<Dataset(const Dataset&)> stage;
  std::function<ModelStream(const ModelStream&)> model;
  bool shuffles = false;  // Then the model only says which elements there are.
  bool needs_random_access = false;
  bool ends_on_device = false;  // Then no map may follow it.
};

inline void PrintTo(const StageCase& stage, std::ostream* out) { *out << stage.name; }

// Puts the stage after tables and streams of several sizes, with an error at each position in
// turn, and checks that:
//  - it agrees with the model, and with its own cardinality and spec;
//  - its elements, errors and random numbers are the same with any threads, budget and rewrites;
//  - every element has random numbers of its own;
//  - skipping to any position gives the rest of the stream;
//  - so does saving there and restoring under other settings, twice over.
void check_conformance(const StageCase& stage);

// The checks of settings, skipping and saving alone, for any dataset.
void check_resuming(const Dataset& dataset);

}  // namespace headrace::testing
