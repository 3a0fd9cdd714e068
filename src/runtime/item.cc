#include "runtime/item.h"

#include <typeinfo>

#include "core/errors.h"

namespace headrace::internal {

void Item::fail_in(std::string_view stage) noexcept {
  error = current_error(stage, from);
  element.clear();
}

std::exception_ptr current_error(std::string_view stage, const Provenance& from) noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      if (typeid(error) != typeid(Error)) throw;
      throw located(error, stage, from.origin());
    }
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace headrace::internal
