// One stage collects each window as an element, and a flat_map gives it to the user's function.
#include <map>

#include "core/tensors.h"
#include "runtime/stack.h"
#include "stages/joining/interleave.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kGroupByWindow[] = "group_by_window";

using WindowSize = std::function<std::int64_t(std::int64_t)>;

struct Keying {
  UserFunction<std::int64_t> key;
  WindowSize window_size;
};

// Gives tuples of a key and a tuple of its elements, which need not have one shape. A failed
// element has no key, so it comes out alone, at once.
class KeyedWindowsCursor final : public StatefulCursor {
 public:
  KeyedWindowsCursor(CursorPtr input, const Keying& how, Meter* meter)
      : input_(std::move(input)), how_(how), held_bytes_(meter) {}

  bool next(Item& out) override {
    while (input_->next(out)) {
      const auto window = window_for(out);
      if (out.error) return true;
      held_bytes_.add(static_cast<std::int64_t>(nbytes(out.element)));
      window->second.items.push_back(std::exchange(out, {}));
      if (std::ssize(window->second.items) >= window->second.size) return flush(window, out);
    }
    return !windows_.empty() && flush(windows_.begin(), out);
  }

 private:
  struct Open {
    std::int64_t size = 0;
    std::vector<Item> items;
  };
  using Windows = std::map<std::int64_t, Open>;

  // If it has none, this makes `item` an error.
  Windows::iterator window_for(Item& item) {
    if (item.error) return windows_.end();
    try {
      const std::int64_t key = how_.key(item);
      if (const auto found = windows_.find(key); found != windows_.end()) return found;
      const std::int64_t size = how_.window_size(key);
      if (size < 1) fail(Code::kInvalidArgument, "the window size for key ", key, " is ", size);
      return windows_.emplace(key, Open{size, {}}).first;
    } catch (...) {
      item.fail_in(kGroupByWindow);
      return windows_.end();
    }
  }

  bool flush(Windows::iterator window, Item& out) {
    std::vector<Element> elements;
    for (Item& item : window->second.items) elements.push_back(std::move(item.element));
    out.clear();
    out.key = batch_key(window->second.items.front().key);
    Element all = Element::tuple(std::move(elements));
    held_bytes_.add(-static_cast<std::int64_t>(nbytes(all)));
    out.element = Element::tuple({Tensor::scalar(window->first), std::move(all)});
    windows_.erase(window);
    return true;
  }

  void visit(State& state) override {
    std::int64_t count = std::ssize(windows_);
    state(count, *input_);
    if (state.restoring()) {
      for (; count > 0; --count) restore_window(state);
      return;
    }
    for (auto& [key, window] : windows_) {
      auto bits = static_cast<std::uint64_t>(key);
      state(bits, window.size, window.items);
    }
  }

  void restore_window(State& state) {
    std::uint64_t bits = 0;
    Open window;
    state(bits, window.size, window.items);
    State::expect(!window.items.empty());
    for (const Item& item : window.items)
      held_bytes_.add(static_cast<std::int64_t>(nbytes(item.element)));
    windows_[static_cast<std::int64_t>(bits)] = std::move(window);
  }

  CursorPtr input_;
  const Keying& how_;
  Windows windows_;
  HeldBytes held_bytes_;
};

Dataset reduced(const Dataset& input, Function<std::int64_t> key, Dataset::Reducer reduce,
                WindowSize window_size, const std::string& sizes) {
  Node node = Node::after(input, kGroupByWindow, Flow::varying());
  node.identity.text += sizes;
  node.hold_elements();
  const MapOptions rows{.output_signature = std::exchange(node.traits.spec, std::nullopt)};
  Keying how{{std::move(key), node}, std::move(window_size)};
  const Dataset windows = std::move(node).finish([how = std::move(how)](const Node& self,
                                                                        const Context& context) {
    return std::make_unique<KeyedWindowsCursor>(self.input()->open(context), how, context.meter);
  });
  const auto expand = [reduce = std::move(reduce), rows](const Element& window) {
    const auto row = [window](std::int64_t index) { return Element(window[1][index]); };
    const std::int64_t size = std::ssize(window[1].structure().children());
    return reduce(window[0].item<std::int64_t>(), Dataset::from_indexable(size, row, rows));
  };
  return interleaved(windows, "reduce_func", expand, {.cycle_length = 1});
}

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::group_by_window(Function<std::int64_t> key, Reducer reduce,
                                 std::int64_t window_size) const {
  require(window_size >= 1, kGroupByWindow, "the window size must be at least 1");
  return reduced(
      *this, std::move(key), std::move(reduce), [=](std::int64_t /*key*/) { return window_size; },
      std::to_string(window_size));
}

Dataset Dataset::group_by_window(Function<std::int64_t> key, Reducer reduce,
                                 WindowSize window_size) const {
  return reduced(*this, std::move(key), std::move(reduce), std::move(window_size), "");
}

}  // namespace headrace
