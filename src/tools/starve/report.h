// The results of `headrace starve`, and the forms that they are written in.
#pragma once

#include <string>
#include <vector>

#include "tools/starve/measure.h"

namespace headrace::starve {

struct Report {
  struct Trial {
    std::string feeder;
    Measurement measured;
  };

  struct Section {
    std::string name;
    std::string description;
    Seconds step;
    std::vector<Trial> runs{};
  };

  std::string consumer;
  int cores;
  std::vector<Section> cases{};
};

// One figure of a run.
struct Column {
  const char* key;      // For programs.
  const char* heading;  // For people.
  int decimals;
  double (*of)(const Measurement&);

  std::string text(const Measurement& measured) const;
};

const std::vector<Column>& columns();

std::string as_table(const Report& report);
std::string as_json(const Report& report);
std::string as_csv(const Report& report);

// A page that needs no other file, and runs no script.
std::string as_html(const Report& report);

}  // namespace headrace::starve
