#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "headrace/dataset.h"
#include "headrace/error.h"

namespace headrace::internal {

using Generator = std::function<std::optional<Element>(const std::stop_token&)>;

// What a generator throws if it could not make one element, but can go on to the next.
struct BadElement {
  Error error;
};

// Dataset::from_generator. With no spec, elements are not checked.
Dataset generated(std::function<Generator()> factory, std::optional<Spec> spec,
                  const GeneratorOptions& options);

}  // namespace headrace::internal
