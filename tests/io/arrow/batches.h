// A producer of Arrow's C structs, for batches with one int64 column called "n".
#pragma once

#include <array>
#include <numeric>

#include "tests/support/helpers.h"

namespace headrace::testing {

inline void fill_arrow_schema(ArrowSchema* out) {
  static ArrowSchema column{.format = "l", .name = "n"};
  static ArrowSchema* children = &column;
  *out = {.format = "+s", .n_children = 1, .children = &children, .release = [](ArrowSchema* self) {
            self->release = nullptr;
          }};
}

// The numbers from `first` on.
inline void fill_arrow_batch(std::int64_t first, std::int64_t count, ArrowArray* out) {
  struct Parts {
    Ints values;
    std::array<const void*, 2> buffers{};
    ArrowArray column{};
    ArrowArray* children = &column;
  };
  auto* parts = new Parts{Ints(count)};
  std::iota(parts->values.begin(), parts->values.end(), first);
  parts->buffers[1] = parts->values.data();
  parts->column = {.length = count, .n_buffers = 2, .buffers = parts->buffers.data()};
  *out = {.length = count,
          .n_buffers = 1,
          .n_children = 1,
          .buffers = parts->buffers.data(),
          .children = &parts->children,
          .release =
              [](ArrowArray* self) {
                delete static_cast<Parts*>(self->private_data);
                self->release = nullptr;
              },
          .private_data = parts};
}

inline Tensor column_n(const Element& row) { return row["n"].tensor(); }

}  // namespace headrace::testing
