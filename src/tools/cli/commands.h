// Each command is a file of the same name, which defines its flags.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "core/errors.h"
#include "headrace/device.h"

namespace headrace::cli {

// The words after the command that are not flags.
using Operands = std::vector<std::string>;

void doctor(const Operands& none);
void index(const Operands& files);
void inspect(const Operands& files);
void starve(const Operands& none);
void train(const Operands& none);

// The values of --device and --report.
Device chosen_device();
std::string chosen_report();

// Those of --quotes, and of any flag that is true, false or left out.
std::optional<bool> chosen_quotes();
std::optional<bool> true_or_false(const absl::Flag<std::string>& flag, const char* name);

template <typename Number>
Number flag_within(const absl::Flag<Number>& flag, const char* name, Number low, Number high) {
  const Number value = absl::GetFlag(flag);
  if (value >= low && value <= high) return value;
  internal::fail(Code::kInvalidArgument, "--", name, " must be from ", low, " to ", high, ", not ",
                 value);
}

}  // namespace headrace::cli
