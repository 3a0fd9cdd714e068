#include "tests/io/arrow/batches.h"
#include "tests/support/conformance.h"

namespace headrace::testing {
namespace {

// Three batches of two rows. If it `Fails`, the last is an error.
template <bool Fails>
void open_six_rows(ArrowArrayStream* out) {
  *out = {.get_schema =
              [](ArrowArrayStream* /*self*/, ArrowSchema* schema) {
                fill_arrow_schema(schema);
                return 0;
              },
          .get_next =
              [](ArrowArrayStream* self, ArrowArray* batch) {
                std::int64_t& next = *static_cast<std::int64_t*>(self->private_data);
                if (Fails && next == 4) return EIO;
                *batch = {};
                if (next < 6) fill_arrow_batch(std::exchange(next, next + 2), 2, batch);
                return 0;
              },
          .get_last_error = [](ArrowArrayStream* /*self*/) { return "the disk is gone"; },
          .release =
              [](ArrowArrayStream* self) {
                delete static_cast<std::int64_t*>(self->private_data);
                self->release = nullptr;
              },
          .private_data = new std::int64_t(0)};
}

TEST(FromArrow, ReadsAStreamForEachPass) {
  const Dataset rows = io::from_arrow(open_six_rows<false>);
  EXPECT_EQ(ints(rows.repeat(2).batch(5).map(column_n)), ints(Dataset::range(6).repeat(2)));
  check_resuming(rows);
  EXPECT_ERROR(ints(io::from_arrow(open_six_rows<true>).map(column_n)), "the disk is gone");
  EXPECT_ERROR(io::from_arrow(open_six_rows<false>, {.columns = {"m"}}), "no column \"m\"");
  EXPECT_ERROR(io::from_arrow([](ArrowArrayStream* /*out*/) {}), "never opened");
}

TEST(FromArrow, TakesOverAStreamForRandomAccess) {
  ArrowArrayStream stream{};
  open_six_rows<false>(&stream);
  const Dataset table = io::from_arrow(&stream);
  EXPECT_EQ(stream.release, nullptr);
  EXPECT_EQ(ints(table.shuffle().map(column_n)), ints(Dataset::range(6).shuffle()));
}

}  // namespace
}  // namespace headrace::testing
