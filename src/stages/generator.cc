#include "stages/generator.h"

#include "core/tensors.h"
#include "runtime/node.h"

namespace headrace {
namespace internal {
namespace {

constexpr char kName[] = "from_generator";

struct Recipe {
  std::function<Generator()> factory;
  std::optional<Spec> spec;
  GeneratorOptions options;
};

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
    if (ended_) {
      generator_ = nullptr;
      return false;
    }
    ++position_;
    out.element = *std::move(element);
    try {
      if (recipe_.spec && !out.error) check_signature(*recipe_.spec, out.element);
    } catch (...) {
      out.fail_in(kName);
    }
    return true;
  }

 private:
  // A generator that has thrown cannot be trusted to go on, so that is fatal.
  std::optional<Element> generate(Item& out) {
    context_.throw_if_stopped();
    try {
      if (!generator_) generator_ = recipe_.factory();
      return generator_(context_.stop);
    } catch (const BadElement& bad) {
      out.error = std::make_exception_ptr(located(bad.error, kName, out.from.origin()));
      return Element();
    } catch (...) {
      std::rethrow_exception(current_error(kName, out.from));
    }
  }

  void visit(State& state) override {
    if (!recipe_.options.repeatable) {
      return state.refuse(
          "from_generator cannot be resumed; if its generators always yield the same elements, "
          "give it repeatable = true");
    }
    std::int64_t position = position_;
    state(position);
    if (state.restoring()) skip_exactly(position);
  }

  const Recipe& recipe_;
  Context context_;
  Generator generator_;
  std::int64_t position_ = 0;
  bool ended_ = false;
};

class GeneratorStage final : public Stage {
 public:
  explicit GeneratorStage(Recipe recipe) : recipe_(std::move(recipe)) {}

  CursorPtr open(const NodePtr& /*input*/, const Context& context) const override {
    return std::make_unique<GeneratorCursor>(recipe_, context);
  }

 private:
  Recipe recipe_;
};

}  // namespace

Dataset generated(std::function<Generator()> factory, std::optional<Spec> spec,
                  const GeneratorOptions& options) {
  Node node = Node::source(kName);
  if (spec) node.identity += spec->to_string();
  node.limit_access(Access::kStream);
  node.traits.spec = spec;
  return std::move(node).finish(
      std::make_shared<GeneratorStage>(Recipe{std::move(factory), std::move(spec), options}));
}

}  // namespace internal

Dataset Dataset::generate(std::function<Generator()> factory, Spec spec,
                          const GeneratorOptions& options) {
  return internal::generated(std::move(factory), std::move(spec), options);
}

}  // namespace headrace
