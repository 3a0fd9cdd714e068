// A stage that lets each element bring the seed of its own random numbers. headrace.torch uses it,
// since there a sampler decides the order, and not the engine.
#include "python/bindings/bindings.h"
#include "runtime/cursor_bases.h"
#include "runtime/node.h"

namespace headrace::python {
namespace {

using namespace internal;

class SeededCursor final : public StatelessCursor {
 public:
  explicit SeededCursor(CursorPtr input) : StatelessCursor(std::move(input)) {}

  bool next(Item& out) override {
    if (!pull(out)) return false;
    if (out.error) return true;
    out.key = Key{}.child(Element(out.element[0]).tensor().item<std::uint64_t>());
    out.element = Element(out.element[1]);
    return true;
  }
};

// The values of a stream of (uint64 seed, value) pairs.
Dataset seeded(const Dataset& pairs) {
  Node node = Node::after(pairs, "seeded", Flow::one_to_one());
  node.limit_access(Access::kStream);
  if (node.traits.spec) node.traits.spec = Spec((*node.traits.spec)[1]);
  return std::move(node).finish([](const Node& self, const Context& context) {
    return std::make_unique<SeededCursor>(self.input()->open(context));
  });
}

}  // namespace

void bind_seeded(nb::module_& module) { module.def("seeded", &seeded); }

}  // namespace headrace::python
