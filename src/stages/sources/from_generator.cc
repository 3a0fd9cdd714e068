#include "stages/sources/from_generator.h"

#include <atomic>

#include "core/tensors.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kGeneratorName[] = "from_generator";

struct Recipe {
  GeneratorFactory factory;
  std::optional<Spec> spec;
  GeneratorOptions options;
  std::shared_ptr<std::atomic<bool>> has_yielded = std::make_shared<std::atomic<bool>>(false);
};

// Adds the start of each tensor to `hash`, which is cheap enough for every element.
std::uint64_t add_glance(std::uint64_t hash, const Element& element) {
  constexpr std::size_t kBytes = 32;
  for (const Tensor& tensor : element.tensors()) {
    if (!tensor.device().is_cpu() || tensor.shape().count() == 0) continue;
    const std::string_view bytes =
        is_string(tensor.dtype())
            ? *tensor.data<std::string_view>()
            : std::string_view(static_cast<const char*>(tensor.raw_data()), tensor.nbytes());
    hash = stable_hash(bytes.substr(0, kBytes), hash + bytes.size());
  }
  return hash;
}

class GeneratorCursor final : public StatefulCursor {
 public:
  GeneratorCursor(const Recipe& recipe, Context context)
      : recipe_(recipe), context_(std::move(context)) {}

  bool next(Item& out) override {
    if (ended_) return false;
    out.start(context_.key, position_);
    std::optional<Element> element = generate(out);
    context_.throw_if_stopped();  // A generator that was stopped has not reached its end.
    ended_ = !element;
    state_is_current_ = false;
    if (ended_) {
      if (position_ == 0) check_not_spent();
      take_state();
      generator_ = {};
      return false;
    }
    if (position_++ == 0) *recipe_.has_yielded = true;
    out.element = *std::move(element);
    if (recipe_.options.repeatable && !generator_.save) seen_ = add_glance(seen_, out.element);
    try {
      if (recipe_.spec && !out.error) check_signature(*recipe_.spec, out.element);
    } catch (...) {
      out.fail_in(kGeneratorName);
    }
    return true;
  }

 private:
  void check_not_spent() const {
    if (!*recipe_.has_yielded) return;
    throw Error(Code::kFailedPrecondition,
                "this pass is empty, though an earlier one was not, so the generator seems to be "
                "used up; have the function start a new one each time that it is called",
                kGeneratorName);
  }

  // A generator that has thrown cannot be trusted to go on, so that is fatal.
  std::optional<Element> generate(Item& out) {
    context_.throw_if_stopped();
    try {
      if (!generator_.next) start();
      return generator_.next(context_.stop);
    } catch (const BadElement& bad) {
      out.error = std::make_exception_ptr(located(bad.error, kGeneratorName, out.from.origin()));
      return Element();
    } catch (...) {
      std::rethrow_exception(current_error(kGeneratorName, out.from));
    }
  }

  void start() {
    generator_ = recipe_.factory(state_);
    if (generator_.save) context_.demand_stamp();
    if (generator_.save || recipe_.options.repeatable) return;
    context_.resources->save_obstacle.note(
        "from_generator cannot be resumed. Give the generator state hooks (save and restore, or in "
        "Python state_dict and load_state_dict) or, if it always yields the same, repeatable = "
        "true");
  }

  // Reading ahead takes states unasked, so a hook's exception waits for a real save().
  void take_state() {
    if (!generator_.save || std::exchange(state_is_current_, true)) return;
    try {
      state_ = generator_.save();
    } catch (...) {
      context_.resources->save_obstacle.note(std::current_exception());
    }
  }

  void visit(State& state) override {
    if (state.restoring()) return resume(state);
    // Otherwise the thread that reads a generator is the one to start it.
    if (context_.resources->activity == Activity::kSaving && !generator_.next && !ended_) start();
    take_state();
    state(position_, ended_, state_, seen_);
  }

  void resume(State& state) {
    std::int64_t position = 0;
    bool ended = false;
    std::uint64_t seen = 0;
    state(position, ended, state_);
    state.since_format2(seen);
    if (!state_ && position == 0) return;
    start();
    if (state_ ? !generator_.save : !recipe_.options.repeatable) {
      fail(Code::kFailedPrecondition, "the generator ",
           state_ ? "had state hooks" : "was repeatable",
           " when the checkpoint was made, and that has changed");
    }
    if (!state_) {
      skip_exactly(position);
      if (seen == 0 || seen == seen_) return;
      fail(Code::kFailedPrecondition, "the checkpoint is from other data: the first ", position,
           " elements of the generator are not those that it saw");
    }
    position_ = position;
    ended_ = ended;
    state_is_current_ = true;
  }

  const Recipe& recipe_;
  Context context_;
  Generator generator_;  // Empty before the start and after the end.
  std::int64_t position_ = 0;
  bool ended_ = false;
  std::optional<std::string> state_;  // From the generator's hook.
  bool state_is_current_ = false;
  std::uint64_t seen_ = 0;  // A hash of the elements so far, if restoring will make them again.
};

}  // namespace

Dataset generated(GeneratorFactory factory, std::optional<Spec> spec,
                  const GeneratorOptions& options) {
  Node node = Node::source(kGeneratorName);
  node.display.role = Role::kGenerator;
  if (spec) node.identity.text += identity_of(*spec);
  node.limit_access(Access::kStream);
  node.traits.spec = spec;
  if (!options.repeatable) node.traits.unrepeatable = "a generator without repeatable = true";
  return std::move(node).finish([recipe = Recipe{std::move(factory), std::move(spec), options}](
                                    const Node& /*self*/, const Context& context) {
    return std::make_unique<GeneratorCursor>(recipe, context);
  });
}

}  // namespace internal

Dataset Dataset::generate(internal::GeneratorFactory factory, Spec spec,
                          const GeneratorOptions& options) {
  return internal::generated(std::move(factory), std::move(spec), options);
}

}  // namespace headrace
