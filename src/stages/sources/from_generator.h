// What the Python bindings use of Dataset::from_generator.
#pragma once

#include <optional>

#include "headrace/dataset.h"
#include "headrace/error.h"

namespace headrace::internal {

// What a generator throws if it could not make one element, but can go on to the next.
struct BadElement {
  Error error;
};

// Dataset::from_generator. With no spec, elements are not checked.
Dataset generated(GeneratorFactory factory, std::optional<Spec> spec,
                  const GeneratorOptions& options);

}  // namespace headrace::internal
