// Arrow's objects may take the GIL when they are released, so each is kept in a Python capsule,
// which Ref lets go of on a thread that has the GIL.
#include "io/arrow.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "core/random.h"
#include "core/wire.h"
#include "python/bindings.h"
#include "stages/map.h"

namespace headrace::python {
namespace {

using namespace internal;
using Names = std::vector<std::string>;

constexpr char kFromArrow[] = "from_arrow";

template <typename T>
struct Owned : T {
  Owned() : T{} {}
  Owned(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

struct Batch {
  const ArrowArray* array = nullptr;  // Null at the end.
  Ref owner;
};

// Its methods require the GIL, and let go of it while the producer works.
class BatchStream {
 public:
  explicit BatchStream(const nb::object& capsule)
      : stream_(static_cast<ArrowArrayStream*>(
            PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"))),
        owner_(capsule) {
    if (stream_ == nullptr) checked(nullptr);
    if (stream_->release == nullptr) fail(Code::kFailedPrecondition, "the Arrow stream is closed");
  }

  ArrowColumns columns(const Names& wanted, const io::Defaults& defaults) const {
    Owned<ArrowSchema> schema;
    call([&] { return stream_->get_schema(stream_, &schema); });
    return in_stage(kFromArrow, [&] { return ArrowColumns(schema, wanted, defaults); });
  }

  Batch next(const ArrowColumns& columns) const {
    auto array = std::make_unique<Owned<ArrowArray>>();
    call([&] { return stream_->get_next(stream_, array.get()); });
    if (array->release == nullptr) return {};
    in_stage(kFromArrow, [&] { columns.check(*array); });
    nb::capsule owner(array.get(),
                      [](void* held) noexcept { delete static_cast<Owned<ArrowArray>*>(held); });
    return {array.release(), Ref(std::move(owner))};
  }

 private:
  void call(const auto& method) const {
    int status = 0;
    run_user_code([&] {
      const NoGil no_gil;
      status = method();
      return Py_None;
    });
    if (status == 0) return;
    const char* cause = stream_->get_last_error(stream_);
    throw Error(
        Code::kDataLoss,
        absl::StrCat("the Arrow stream failed: ", cause != nullptr ? cause : "it gives no reason"),
        kFromArrow);
  }

  ArrowArrayStream* stream_;
  Ref owner_;
};

struct ArrowTable {
  void read(std::int64_t index, BlockPool& memory, Element& out) const {
    const std::size_t number = std::ranges::upper_bound(firsts, index) - firsts.begin() - 1;
    columns.read(*batches[number].array, index - firsts[number], memory, out);
  }

  std::uint64_t digest(Depth depth) const {
    constexpr std::int64_t kGlancedRows = 64;
    const std::shared_ptr<BlockPool> memory = BlockPool::host();
    std::uint64_t hash = 0;
    Element row;
    WireWriter out;
    for (std::int64_t i = 0; i < size;
         i += depth == Depth::kWhole ? 1 : divide_up(size, kGlancedRows)) {
      out.bytes().clear();
      try {
        read(i, *memory, row);
        out.element(row);
      } catch (const Error& error) {
        out.string(error.cause());
      }
      hash = bulk_hash(out.bytes(), hash);
      InterruptScope::poll();
    }
    return hash;
  }

  ArrowColumns columns;
  std::vector<Batch> batches{};
  std::vector<std::int64_t> firsts{};  // The index of each batch's first row.
  std::int64_t size = 0;
};

void describe(Node& node, const ArrowColumns& columns) {
  node.identity += columns.identity();
  node.traits.spec = columns.spec();
  node.format1_forms = [form = columns.format1_form()] { return std::vector{form}; };
}

Dataset from_table(const nb::object& capsule, const Names& wanted, const nb::dict& defaults) {
  const BatchStream stream(capsule);
  const auto table =
      std::make_shared<ArrowTable>(ArrowTable{stream.columns(wanted, defaults_from(defaults))});
  std::int64_t& size = table->size;
  for (Batch batch; (batch = stream.next(table->columns)).array != nullptr;
       table->batches.push_back(batch)) {
    table->firsts.push_back(std::exchange(size, size + batch.array->length));
  }
  const auto read = [table](Item& item, BlockPool& memory, const Transform::Destination&) {
    table->read(item.element.item<std::int64_t>(), memory, item.element);
  };
  Node node = indexed_source(kFromArrow, size, read, /*blocking=*/false);
  describe(node, table->columns);
  node.digest = [table](Depth depth) { return table->digest(depth); };
  return std::move(node).finish();
}

// One pass over a stream. It takes the GIL once for each batch.
class StreamRows {
 public:
  StreamRows(BatchStream stream, ArrowColumns columns)
      : stream_(std::move(stream)), columns_(std::move(columns)) {}

  std::optional<Element> operator()(const std::stop_token& /*stop*/) {
    while (batch_.array == nullptr || row_ == batch_.array->length) {
      const Gil gil;
      batch_ = {};
      release_dropped();
      batch_ = stream_.next(columns_);
      row_ = 0;
      if (batch_.array == nullptr) return std::nullopt;
    }
    try {
      Element element;
      columns_.read(*batch_.array, row_++, *memory_, element);
      return element;
    } catch (const Error& error) {
      throw BadElement{located(error, kFromArrow)};
    }
  }

 private:
  BatchStream stream_;
  ArrowColumns columns_;
  std::shared_ptr<BlockPool> memory_ = BlockPool::host();
  Batch batch_;
  std::int64_t row_ = 0;
};

// `start()` gives the capsule for a pass. `sample` is only asked for its schema.
Dataset from_stream(const nb::object& sample, nb::object start, const Names& wanted,
                    const nb::dict& values) {
  const io::Defaults defaults = defaults_from(values);
  const ArrowColumns columns = BatchStream(sample).columns(wanted, defaults);
  const auto begin = [start = Ref(std::move(start)), wanted, defaults](const auto& /*state*/) {
    const Gil gil;
    BatchStream stream(
        checked(run_user_code([&] { return PyObject_CallNoArgs(start.get().ptr()); })));
    return Generator{StreamRows(stream, stream.columns(wanted, defaults))};
  };
  Node node = *Node::of(generated(begin, columns.spec(), {.repeatable = true}));
  node.name = node.identity = node.traits.obstacle = kFromArrow;
  describe(node, columns);
  return std::move(node).finish();
}

}  // namespace

void bind_arrow(nb::module_& module) {
  module.def("from_arrow_table", &from_table);
  module.def("from_arrow_stream", &from_stream);
}

}  // namespace headrace::python
