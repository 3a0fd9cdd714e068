#include "runtime/node.h"
#include "runtime/queue/queue.h"

namespace headrace {
namespace internal {
namespace {

class QueueCursor final : public StatefulCursor {
 public:
  QueueCursor(Queue& queue, const Context& context) : queue_(queue), context_(context) {
    context.resources->save_obstacle.note(
        "what went through a queue cannot be read again; to resume exactly, use from_indexable or "
        "from_generator");
  }

  ~QueueCursor() override {
    if (!sampled_.empty()) queue_.put_back(std::move(sampled_));
  }

  bool next(Item& out) override {
    context_.throw_if_stopped();
    out.start(context_.key, position_);
    if (!queue_.try_take(out.element)) {
      std::vector<Element> taken = queue_.take(1, 1, context_.stop);
      if (taken.empty()) {
        if (queue_.was_cancelled()) context_.resources->cut_short = true;
        return false;
      }
      out.element = std::move(taken.front());
    }
    ++position_;
    if (context_.resources->activity == Activity::kSampling) sampled_.push_back(out.element);
    return true;
  }

 private:
  void visit(State& /*state*/) override {}

  Queue& queue_;
  Context context_;
  std::int64_t position_ = 0;
  std::vector<Element> sampled_;
};

}  // namespace
}  // namespace internal

using namespace internal;

Dataset Dataset::from_queue(const FIFOQueue& queue) {
  Node node = Node::source("from_queue");
  node.display.role = Role::kQueue;
  node.limit_access(Access::kStream);
  node.traits.spec = Queue::of(queue)->spec();
  node.traits.unrepeatable = "a queue";
  return std::move(node).finish(
      [queue = Queue::of(queue)](const Node& /*self*/, const Context& context) {
        return std::make_unique<QueueCursor>(*queue, context);
      });
}

}  // namespace headrace
