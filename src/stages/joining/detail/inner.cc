#include "stages/joining/detail/inner.h"

#include "runtime/identity/fingerprint.h"
#include "runtime/identity/format1.h"

namespace headrace::internal {
namespace {

// The inner and the outer dataset number their random stages apart, so keys change at each border.
constexpr std::uint64_t kBorder = 0x696E6E6572;

class InnerCursor final : public StatefulCursor {
 public:
  InnerCursor(const UserFunction<Dataset>& function, Item outer, const std::string& stage,
              Permits* permits, const Context& context)
      : function_(function),
        outer_(std::move(outer)),
        stage_(stage),
        permits_(permits),
        context_(context.with_key(outer_.key.child(kBorder))) {}

  bool next(Item& out) override {
    std::optional<Permits::Permit> permit;
    if (permits_ != nullptr) permit.emplace(*permits_, context_.stop);
    if (!std::exchange(begun_, true) && !begin()) {
      std::swap(out, outer_);
      return true;
    }
    if (cursor_ == nullptr || !cursor_->next(out)) return false;
    out.key = out.key.child(kBorder);
    if (out.from.file.empty() && !outer_.from.file.empty()) out.from = outer_.from;
    return true;
  }

 private:
  // Returns false if `outer_` has failed.
  bool begin() {
    if (outer_.error) return false;
    const Span span(context_.account());
    try {
      written_ = Node::of(function_(outer_));
      if (written_->traits.placement) {
        fail(Code::kInvalidArgument,
             "the function's dataset has a to_device; put that after this stage");
      }
      if (const auto& logs = context_.file_logs) {
        for (const auto& log : *logs) log->watch(*written_);
      }
      Resources& resources = *context_.resources;
      planned_ = resources.plan(
          context_.meter != nullptr ? resources.profile.label(*written_, context_.meter) : written_,
          context_.keeps_order);
      fingerprint_ = position_fingerprint(*written_);
      cursor_ = planned_->open(context_);
    } catch (...) {
      outer_.fail_in(stage_);
    }
    return cursor_ != nullptr;
  }

  void visit(State& state) override {
    bool open = cursor_ != nullptr;
    std::uint64_t fingerprint = fingerprint_;
    state(begun_, open, fingerprint);
    if (!open) return;
    if (state.restoring() && !begin()) std::rethrow_exception(outer_.error);
    const auto is_saved = [&](std::uint64_t own) { return own == fingerprint; };
    if (!is_saved(fingerprint_) && !(context_.resources->restores_format1 &&
                                     format1::had_position_fingerprint(*written_, is_saved))) {
      fail(Code::kFailedPrecondition, "the checkpoint is from another pipeline: the function of ",
           stage_, " now returns a different dataset");
    }
    state(*cursor_);
  }

  const UserFunction<Dataset>& function_;
  Item outer_;
  const std::string& stage_;
  Permits* permits_;
  Context context_;
  bool begun_ = false;
  std::uint64_t fingerprint_ = 0;
  NodePtr written_;  // It may own what the planned graph only refers to.
  NodePtr planned_;
  CursorPtr cursor_;
};

}  // namespace

CursorPtr open_inner(const UserFunction<Dataset>& function, Item outer, const std::string& stage,
                     Permits* permits, const Context& context) {
  return std::make_unique<InnerCursor>(function, std::move(outer), stage, permits, context);
}

}  // namespace headrace::internal
