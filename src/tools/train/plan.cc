#include "tools/train/plan.h"

#include <algorithm>
#include <limits>

#include "core/errors.h"
#include "tools/train/backend/kernels.h"

namespace headrace::train {
namespace {

template <typename... Kinds>
bool is(const Layer& layer) {
  return (std::holds_alternative<Kinds>(layer) || ...);
}

void* advanced(void* memory, std::size_t bytes) { return static_cast<std::byte*>(memory) + bytes; }

}  // namespace

// Steps run in the order that they are added. So an array that the builder has let go of is free
// for any later step, which is how gradients come to share memory.
class Plan::Builder {
 public:
  Builder(Plan& plan, const Setting& setting, const Graph& graph, Mode mode)
      : plan_(plan),
        setting_(setting),
        backend_(setting.backend),
        graph_(graph),
        mode_(mode),
        states_(graph.nodes.size()) {
    for (const Graph::Node& node : graph.nodes) {
      for (const int input : node.inputs) ++states_[input].readers;
    }
    for (const Graph::Loss& loss : graph.losses) ++states_[loss.output].readers;
  }

  std::vector<std::function<void()>> build(const Batch& batch) {
    for (std::size_t i = 0; i < states_.size(); ++i) forward(graph_.nodes[i], states_[i], batch);
    for (const Graph::Loss& loss : graph_.losses) score(loss);
    for (std::size_t i = states_.size(); i-- > 0;) backward(graph_.nodes[i], states_[i]);
    plan_.output_ = states_.back().buffers.y;
    plan_.output_dims_ = states_.back().output;
    return std::move(steps_);
  }

 private:
  // Memory that goes back to spare_ with its last copy.
  using Loan = std::shared_ptr<void>;

  struct State {
    int readers = 0;
    Dims output{};
    Buffers buffers;
    std::shared_ptr<Kernel> kernel;
    bool learns = false;
    bool needs_gradient = false;  // Whether it learns, or something before it does.
    Loan gradient;                // The sum of what its readers have passed back so far.
  };

  void* allocate(std::size_t bytes) {
    return plan_.arrays_.emplace_back(backend_.allocate(bytes)).get();
  }

  Loan borrow(std::size_t count) {
    const std::size_t bytes = backend_.format().bytes(count);
    const auto fit = spare_.lower_bound(bytes);
    const auto spare = fit != spare_.end() ? std::pair<std::size_t, void*>(*fit)
                                           : std::pair(bytes, allocate(bytes));
    if (fit != spare_.end()) spare_.erase(fit);
    return {spare.second, [this, spare](void* /*memory*/) { spare_.insert(spare); }};
  }

  void add(const Job& job) {
    steps_.emplace_back([&backend = backend_, job] { backend.run(job); });
  }

  void forward(const Graph::Node& node, State& state, const Batch& batch) {
    std::vector<Dims> dims;
    for (const int input : node.inputs) {
      dims.push_back(states_[input].output);
      state.needs_gradient |= states_[input].needs_gradient;
    }
    const auto* field = std::get_if<Input>(&node.layer);
    Dims in = field != nullptr ? node.input : joined(node.layer, dims);
    in.batch = batch.size;
    if (field != nullptr && field->kind == Input::Kind::kTokens) in.width = batch.tokens;
    const LayerSizes sizes = sizes_of(node.layer, in);
    state.output = sizes.output;
    if (state.output.count() > std::numeric_limits<int>::max())
      internal::fail(Code::kResourceExhausted,
                     "a layer's output has over 2^31 values; lower --batch_size");
    if (field != nullptr) return load(*field, state);

    state.learns = mode_ == Mode::kTraining && sizes.weights > 0 && node.group == graph_.learner;
    state.needs_gradient |= state.learns;
    Buffers& b = state.buffers;
    void* x = states_[node.inputs.front()].buffers.y;
    b.x = x;
    b.y = works_in_place(node) ? x : allocate(backend_.format().bytes(state.output.count()));
    if (is<Add>(node.layer)) {
      add(Sum{count_of(state), b.x, states_[node.inputs.back()].buffers.y, b.y});
    } else if (is<Concat>(node.layer)) {
      for_each_part(node, state, [&](State& part, int length, int pitch, std::size_t offset) {
        add(CopyRuns{count_of(part), length, part.buffers.y, length, advanced(b.y, offset), pitch});
      });
    } else if (!is<Reshape>(node.layer)) {
      const Variables& group = setting_.groups[node.group];
      b.weights = has_half_weights(node) ? advanced(group.half_weights.get(), 2 * node.weights)
                                         : floats(group.weights) + node.weights;
      b.statistics = floats(group.statistics) + node.statistics;
      state.kernel = make_kernel(backend_, node.layer, in);
      steps_.emplace_back([kernel = state.kernel, b, mode = mode_] { kernel->forward(b, mode); });
    }
  }

  // Copying a batch in lets a recorded step use fixed addresses.
  void load(const Input& input, State& state) {
    const int count = count_of(state);
    const bool exact = input.kind != Input::Kind::kValues;
    const std::size_t bytes = exact ? count * sizeof(float) : backend_.format().bytes(count);
    void* target = state.buffers.y = allocate(bytes);
    plan_.loads_.emplace_back(
        [=, &backend = backend_, grid = backend_.grid(state.output)](const Batch& batch) {
          const float* source = batch.fields.at(input.field);
          if (exact) return backend.copy(source, target, bytes);
          backend.run(Narrow{count, source, target, grid});
        });
  }

  void score(const Graph::Loss& loss) {
    State& output = states_[loss.output];
    const int rows = output.output.batch;
    float* targets = nullptr;
    if (const int* node = std::get_if<int>(&loss.target)) {
      targets = static_cast<float*>(states_[*node].buffers.y);
    } else {
      targets = static_cast<float*>(allocate(output.output.count() * sizeof(float)));
      backend_.run(Fill{count_of(output), targets, std::get<float>(loss.target)});
    }
    auto* scores = static_cast<float*>(allocate(sizeof(float) * 2 * rows));
    const Loan gradient = borrow(output.output.count());
    add(FindLoss{rows, loss.kind, output.output.features(), output.buffers.y, targets,
                 setting_.loss_scale, gradient.get(), scores});
    add(SumRows{2, rows, scores, setting_.totals, true});
    pass_back(gradient, output);
  }

  void backward(const Graph::Node& node, State& state) {
    const Loan dy = std::move(state.gradient);
    if (dy == nullptr) return;
    if (is<Concat>(node.layer)) {
      return for_each_part(node, state,
                           [&](State& part, int length, int pitch, std::size_t offset) {
                             const Loan dx = borrow(part.output.count());
                             add(CopyRuns{count_of(part), length, advanced(dy.get(), offset), pitch,
                                          dx.get(), length});
                             pass_back(dx, part);
                           });
    }
    State& input = states_[node.inputs.front()];
    Loan dx = dy;
    if (!is<Add, Bias, Reshape>(node.layer))
      dx = input.needs_gradient || is<BatchNorm>(node.layer) ? borrow(input.output.count())
                                                             : nullptr;
    if (state.kernel != nullptr) run_backward(node, state, dy.get(), dx.get());
    for (const int each : node.inputs) pass_back(dx, states_[each]);
  }

  void run_backward(const Graph::Node& node, const State& state, const void* dy, void* dx) {
    Buffers b = state.buffers;
    b.dy = dy;
    b.dx = dx;
    float* gradients = floats(setting_.groups[node.group].gradients) + node.weights;
    const std::size_t count = sizes_of(node.layer, node.input).weights;
    const Loan halves = state.learns && has_half_weights(node) ? borrow(count) : nullptr;
    if (state.learns) b.gradients = halves != nullptr ? halves.get() : gradients;
    steps_.emplace_back([kernel = state.kernel, b] { kernel->backward(b); });
    if (halves != nullptr) add(Widen{static_cast<int>(count), halves.get(), gradients, {}});
  }

  void pass_back(const Loan& gradient, State& to) {
    if (!to.needs_gradient) return;
    if (to.gradient == nullptr) {
      to.gradient = gradient;
      return;
    }
    const Loan sum = to.gradient.use_count() == 1 ? to.gradient : borrow(to.output.count());
    add(Sum{count_of(to), to.gradient.get(), gradient.get(), sum.get()});
    to.gradient = sum;
  }

  // Calls `visit(part, length, pitch, offset)`: a part lies in the whole as runs of `length`
  // values, `pitch` values apart, from `offset` bytes on.
  void for_each_part(const Graph::Node& node, const State& whole, const auto& visit) {
    const int unit = backend_.format().planar ? whole.output.height * whole.output.width : 1;
    std::size_t offset = 0;
    for (const int input : node.inputs) {
      const int length = unit * states_[input].output.channels;
      visit(states_[input], length, unit * whole.output.channels, offset);
      offset += backend_.format().bytes(length);
    }
  }

  // An input may be overwritten if nothing else reads it, not even its own layer on the way back.
  bool works_in_place(const Graph::Node& node) const {
    const int input = node.inputs.front();
    const Layer& before = graph_.nodes[input].layer;
    return is<Reshape>(node.layer) ||
           (is<Add, Bias, Relu, Tanh>(node.layer) && states_[input].readers == 1 &&
            (multiplies_matrices(before) || is<Add, BatchNorm, Bias>(before)));
  }

  bool has_half_weights(const Graph::Node& node) const {
    return backend_.format().half && multiplies_matrices(node.layer);
  }

  static int count_of(const State& state) { return static_cast<int>(state.output.count()); }

  Plan& plan_;
  const Setting& setting_;
  Backend& backend_;
  const Graph& graph_;
  Mode mode_;
  std::multimap<std::size_t, void*> spare_;  // By size.
  std::vector<State> states_;
  std::vector<std::function<void()>> steps_;
};

Plan::Plan(const Setting& setting, const Graph& graph, const Batch& batch, Mode mode)
    : backend_(setting.backend) {
  work_ = [steps = Builder(*this, setting, graph, mode).build(batch)] {
    for (const auto& step : steps) step();
  };
  if (setting.record) work_ = backend_.record(std::move(work_));
}

void Plan::run(const Batch& batch) const {
  for (const auto& load : loads_) load(batch);
  work_();
}

std::vector<float> Plan::read_output() const {
  const std::size_t count = output_dims_.count();
  const Array values = backend_.allocate_floats(count);
  backend_.run(
      Widen{static_cast<int>(count), output_, floats(values), backend_.grid(output_dims_)});
  return backend_.read(floats(values), count);
}

}  // namespace headrace::train
