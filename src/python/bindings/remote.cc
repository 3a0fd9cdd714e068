// The two ends of a pipeline that runs in other processes. headrace.ray carries parcels between.
//
// A parcel is one item, key included, as a tuple: a header, a pickled exception or b"", and the
// bytes of each large tensor, which are left out of the header so that they need not be copied.
#include <nanobind/stl/pair.h>

#include "core/arithmetic.h"
#include "plan/rewrites/divide.h"
#include "python/bindings/arrays.h"
#include "python/bindings/bindings.h"
#include "python/bindings/errors.h"
#include "runtime/identity/fingerprint.h"
#include "runtime/identity/format1.h"
#include "runtime/work.h"

namespace headrace::python {
namespace {

using namespace internal;

constexpr char kRay[] = "ray";

// Ray keeps an object of this size in its store, and sends a smaller one inside a message.
constexpr std::size_t kLargeTensor = 100 << 10;

constexpr std::size_t kBudgetPerThread = 256 << 20;

nb::object exceptions() { return checked(PyImport_ImportModule("headrace.ray._exceptions")); }

std::string pickled_exception(const Item& item) {
  try {
    if (item.error) std::rethrow_exception(item.error);
  } catch (const Raised& raised) {
    const Gil gil;
    const nb::bytes bytes(call(exceptions().attr("pack"), raised.value()));
    return {bytes.c_str(), bytes.size()};
  } catch (...) {  // NOLINT(bugprone-empty-catch)
    // The header has all there is to it.
  }
  return {};
}

class ParcelCursor final : public StatelessCursor {
 public:
  explicit ParcelCursor(CursorPtr input) : StatelessCursor(std::move(input)) {}

  bool next(Item& out) override {
    if (!pull(out)) return false;
    std::vector<Element> parcel(2);
    WireWriter places;
    for (std::size_t i = 0; i < out.element.tensors().size(); ++i) {
      Tensor& tensor = out.element.tensors()[i];
      if (is_string(tensor.dtype()) || tensor.nbytes() < kLargeTensor) continue;
      parcel.emplace_back(
          Tensors::view({{static_cast<std::int64_t>(tensor.nbytes())}, DType::kUInt8},
                        Tensors::buffer(tensor), tensor.raw_data()));
      places.number(i);
      places.number(tensor.shape()[0]);
      tensor = Tensors::rows(tensor, 0, 0);  // Which keeps the dtype and the other sizes.
    }
    WireWriter header;
    write_item(header, out);
    parcel[0] = Tensor::scalar(header.bytes() += places.bytes());
    parcel[1] = Tensor::scalar(pickled_exception(out));
    out.clear();
    out.element = Element::tuple(std::move(parcel));
    return true;
  }
};

// The parcels of `dataset` at `first`, `first + step` and so on, in the pass that has `key`.
Dataset parcels(const Dataset& dataset, std::uint64_t seed,
                std::pair<std::uint64_t, std::uint64_t> key, std::int64_t first, std::int64_t step,
                int threads) {
  Node node = Node::source("parcels");
  node.inputs = {divide(Node::of(dataset), first, step)};
  node.limit_access(Access::kStream);
  const Options& given = Node::of(dataset)->traits.options;
  node.traits.options = {.seed = seed,
                         .threads = threads,
                         .memory_budget = given.memory_budget.value_or(threads * kBudgetPerThread),
                         .optimize = given.optimize,
                         .trace = ""};
  return std::move(node).finish([key](const Node& self, const Context& context) {
    return std::make_unique<ParcelCursor>(
        self.input()->open(context.with_key({key.first, key.second})));
  });
}

void unpack(nb::handle parcel, Item& out) {
  const nb::bytes header(parcel[0]);
  WireReader in({header.c_str(), header.size()});
  out = read_item(in);
  for (std::size_t part = 2; !in.at_end(); ++part) {
    Tensor& tensor = out.element.tensors()[in.number(out.element.tensors().size() - 1)];
    const TensorSpec spec{tensor.shape().row().batched(static_cast<std::int64_t>(in.number())),
                          tensor.dtype()};
    const nb::object array = parcel[part];
    const Tensor bytes = from_python(array, Use::kBorrow, nullptr);
    WireReader::expect(bytes.nbytes() == array_bytes(spec));
    // Ray calls its store immutable for other readers' sake, but a parcel has only this one.
    tensor = Tensors::view(spec, BufferRef(new TakenArray(array)), bytes.raw_data());
  }
  if (const nb::bytes exception(parcel[1]); exception.size() > 0) {
    try {
      call(exceptions().attr("raise_packed"), exception);
    } catch (const Raised&) {
      out.error = std::current_exception();
    }
  }
}

class ReceivingCursor final : public StatefulCursor {
 public:
  ReceivingCursor(const Ref& start, std::int64_t size, Context context)
      : start_(start), size_(size == kInfinite ? kInt64Max : size), context_(std::move(context)) {}

  bool next(Item& out) override {
    const Span span(context_.account());
    while (position_ != size_) {
      context_.throw_if_stopped();
      const Gil gil;
      release_dropped();
      if (!pass_) {
        const Key& key = context_.key;
        pass_.emplace(call(start_.get(), context_.resources->seed.low, std::pair(key.low, key.high),
                           position_));
      }
      const nb::object parcel = call(pass_->get());
      if (parcel.is_none()) continue;  // It waits for only a moment.
      if (nb::len(parcel) == 0) break;
      unpack(parcel, out);
      ++position_;
      return true;
    }
    size_ = position_;
    pass_.reset();
    return false;
  }

  // Once the workers have begun, they make the next elements anyway.
  std::int64_t skip(std::int64_t count) override {
    if (pass_ || !seeks()) return Cursor::skip(count);
    count = std::min(count, size_ - position_);
    position_ += count;
    return count;
  }

  bool seeks() const override { return size_ != kUnknown; }

 private:
  void visit(State& state) override {
    state(position_);
    if (seeks() && position_ > size_) fail_past_end();
  }

  const Ref& start_;
  std::int64_t size_;
  const Context context_;
  std::int64_t position_ = 0;
  std::optional<Ref> pass_;
};

class ReceivingStage final : public Stage {
 public:
  ReceivingStage(nb::object start, bool rereads) : start_(std::move(start)), rereads_(rereads) {}

  CursorPtr open(const Node& node, const Context& context) const override {
    if (rereads_ && context.meter != nullptr) {
      context.meter->note = "every actor reads the whole stream; only the last maps are divided";
    }
    // On the loop's own thread, Ray would swallow the exceptions of signal handlers.
    const auto open = [&](const Context& upstream) {
      return std::make_unique<ReceivingCursor>(start_, node.traits.cardinality, upstream);
    };
    return open_work(std::make_unique<Work>(), Schedule::ahead(kAutotune), open, context);
  }

 private:
  Ref start_;
  bool rereads_;
};

// The elements of `dataset`. `start(seed, key, position)` gives a function for that pass, which
// returns the next parcel, None if that is still to come, or () at the end.
Dataset received(const Dataset& dataset, nb::object start) {
  const NodePtr& upstream = Node::of(dataset);
  const Node* obstacle = in_stage(kRay, [&] { return check_divisible(*upstream); });
  Node node = Node::source(kRay);
  absl::StrAppend(&node.identity.text, position_fingerprint(*upstream));
  node.display.role = Role::kRemote;
  node.identity.remote = upstream;
  node.identity.format1_forms = [upstream] { return format1::forms_of_remote(upstream); };
  node.traits = upstream->traits;
  node.limit_access(Access::kStream);
  return std::move(node).finish(
      std::make_shared<ReceivingStage>(std::move(start), obstacle != nullptr));
}

}  // namespace

void bind_remote(nb::module_& module) {
  module.def("check_divisible", [](const Dataset& dataset) {
    in_stage(kRay, [&] { check_divisible(*Node::of(dataset)); });
  });
  module.def("fingerprint",
             [](const Dataset& dataset) { return position_fingerprint(*Node::of(dataset)); });
  module.def("parcels", parcels);
  module.def("received", received);
}

}  // namespace headrace::python
