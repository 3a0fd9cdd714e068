// The input methods that `headrace starve` compares.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "headrace/dataset.h"
#include "tools/starve/cases.h"
#include "tools/starve/consumer.h"

namespace headrace::starve {

// One way to get a case's batches to the consumer.
class Feeder {
 public:
  virtual ~Feeder() = default;
  virtual Tensor next() = 0;

  // What it has to say of its own run, if anything.
  virtual std::string explain() const { return ""; }
};

std::vector<std::string> feeder_names(Device device);

// Throws unless `name` is one of those.
void check_feeder(const std::string& name, Device device);

std::unique_ptr<Feeder> make_feeder(const std::string& name, const Case& work, Consumer& consumer);

// A feeder that reads a pipeline.
std::unique_ptr<Feeder> make_feeder(const Dataset& dataset);

}  // namespace headrace::starve
