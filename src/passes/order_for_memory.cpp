// The best order is NP-hard to find. Two cheap ones are tried, each good where the other is not, and each
// stretch of the graph takes whichever is lowest there.
#include "passes/order_for_memory.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/signal.h"
#include "ir/symbol_scope.h"

namespace sprat::passes {
namespace {

// Large enough that a tensor with more dynamic axes counts for more.
constexpr int64_t kNominalSize = 64;
// Beyond any memory, and small enough to be summed over millions of nodes.
constexpr double kMostNominalBytes = 0x1p40;

int64_t nominal_bytes(const ir::Value& value) {
  ir::Bindings sizes;
  for (const ir::Symbol symbol : ir::symbols_in(value.shape())) sizes.set(symbol, kNominalSize);
  auto bytes = static_cast<double>(size_of(value.dtype()));
  for (const ir::Dim& size : value.shape()) {
    try {
      bytes *= static_cast<double>(std::max<int64_t>(size.evaluate(sizes), size.is_constant() ? 0 : 1));
    } catch (const Error&) {
      check_signal();
      bytes *= kNominalSize;
    }
  }
  return static_cast<int64_t>(std::min(bytes, kMostNominalBytes));
}

/// A node with those that a back end would do on its way: elementwise nodes and reshapes that have no other
/// varying operand. They stay together, and only the last one's result takes memory.
struct Task {
  std::vector<ir::Node*> nodes;
  int64_t bytes = 0;
  /// Tasks, each once.
  std::vector<size_t> operands;
  std::vector<size_t> readers;
};

/// Positions of tasks.
using TaskOrder = std::vector<size_t>;

class TaskGraph {
 public:
  explicit TaskGraph(const ir::Graph& graph) {
    std::vector<bool> varies(graph.value_id_limit());
    for (const ir::Value* input : graph.inputs()) varies[input->id()] = true;
    // By the id of a result: the nodes that end in it, until a reader takes them over.
    std::vector<std::vector<ir::Node*>> chains(graph.value_id_limit());
    const std::vector<ir::Node*> nodes = graph.nodes();
    for (ir::Node* node : nodes) {
      const auto varying = std::ranges::count_if(node->inputs(), [&](auto* x) { return varies[x->id()]; });
      varies[node->output()->id()] = varying > 0 || !ir::is_static(node->output()->shape());
      const bool is_light = varying == 1 && (ir::is_elementwise(node->op()) || node->op() == ir::Op::reshape);
      std::vector<ir::Node*>& chain = chains[node->output()->id()];
      for (const ir::Value* operand : node->inputs()) {
        if (is_light && varies[operand->id()] && operand->only_user()) chain.swap(chains[operand->id()]);
      }
      chain.push_back(node);
    }
    task_of_.resize(graph.value_id_limit());
    for (const ir::Node* node : nodes) {
      const ir::Value& result = *node->output();
      if (chains[result.id()].empty()) continue;
      const bool is_output = std::ranges::any_of(result.uses(), [](ir::Use use) { return !use.node; });
      add(std::move(chains[result.id()]), varies[result.id()] && !is_output ? nominal_bytes(result) : 0);
    }
  }

  const Task& operator[](size_t task) const { return tasks_[task]; }

  TaskOrder as_given() const {
    TaskOrder order(tasks_.size());
    std::iota(order.begin(), order.end(), size_t{0});
    return order;
  }

  /// Finishes one operand before it begins the next, the hungriest first, as for the registers of a tree.
  TaskOrder depth_first() const {
    std::vector<int64_t> hunger(tasks_.size());
    std::vector<std::vector<size_t>> waiting(tasks_.size());
    for (size_t task = 0; task < tasks_.size(); ++task) {
      std::vector<size_t>& operands = waiting[task] = tasks_[task].operands;
      std::ranges::sort(operands, {}, [&](size_t x) { return std::pair(tasks_[x].bytes - hunger[x], x); });
      int64_t held = 0;
      for (const size_t operand : operands) {
        hunger[task] = std::max(hunger[task], held + hunger[operand]);
        held += tasks_[operand].bytes;
      }
      // Shared operands are counted again and again.
      hunger[task] = std::min(std::max(hunger[task], held + tasks_[task].bytes), INT64_MAX / 2);
      std::ranges::reverse(operands);
    }
    TaskOrder order;
    std::vector<bool> is_begun(tasks_.size());
    for (size_t root = 0; root < tasks_.size(); ++root) {
      if (!tasks_[root].readers.empty()) continue;
      for (std::vector<size_t> path = {root}; !path.empty();) {
        std::vector<size_t>& operands = waiting[path.back()];
        if (operands.empty()) {
          order.push_back(path.back());
          path.pop_back();
          continue;
        }
        if (!is_begun[operands.back()]) path.push_back(operands.back());
        is_begun[operands.back()] = true;
        operands.pop_back();
      }
    }
    return order;
  }

  /// Always runs the task that adds the fewest bytes, or frees the most.
  TaskOrder thriftiest_first() const {
    std::vector<int64_t> growth(tasks_.size());
    std::vector<size_t> unmet(tasks_.size());
    std::vector<size_t> unread(tasks_.size());
    std::vector<bool> is_done(tasks_.size());
    std::set<std::pair<int64_t, size_t>> ready;
    const auto credit_last_reader = [&](size_t operand) {
      if (unread[operand] != 1) return;
      const size_t last =
          *std::ranges::find_if(tasks_[operand].readers, [&](size_t x) { return !is_done[x]; });
      const bool is_ready = ready.erase({growth[last], last}) > 0;
      growth[last] -= tasks_[operand].bytes;
      if (is_ready) ready.emplace(growth[last], last);
    };
    for (size_t task = 0; task < tasks_.size(); ++task) {
      growth[task] += tasks_[task].bytes;
      unmet[task] = tasks_[task].operands.size();
      unread[task] = tasks_[task].readers.size();
      if (unmet[task] == 0) ready.emplace(growth[task], task);
      credit_last_reader(task);
    }
    TaskOrder order;
    while (!ready.empty()) {
      const size_t task = order.emplace_back(ready.extract(ready.begin()).value().second);
      is_done[task] = true;
      for (const size_t operand : tasks_[task].operands) {
        --unread[operand];
        credit_last_reader(operand);
      }
      for (const size_t reader : tasks_[task].readers) {
        if (--unmet[reader] == 0) ready.emplace(growth[reader], reader);
      }
    }
    return order;
  }

  /// The bytes that are alive during each task of the order.
  std::vector<int64_t> levels(const TaskOrder& order) const {
    std::vector<int64_t> levels;
    std::vector<size_t> reads(tasks_.size());
    int64_t alive = 0;
    for (const size_t task : order) {
      levels.push_back(alive += tasks_[task].bytes);
      if (tasks_[task].readers.empty()) alive -= tasks_[task].bytes;
      for (const size_t operand : tasks_[task].operands) {
        if (++reads[operand] == tasks_[operand].readers.size()) alive -= tasks_[operand].bytes;
      }
    }
    return levels;
  }

 private:
  void add(std::vector<ir::Node*> nodes, int64_t bytes) {
    check_signal();
    const size_t position = tasks_.size();
    Task task = {std::move(nodes), bytes};
    for (const ir::Node* node : task.nodes) {
      task_of_[node->output()->id()] = position;
      for (const ir::Value* operand : node->inputs()) {
        if (!operand->producer() || task_of_[operand->id()] == position) continue;
        std::vector<size_t>& readers = tasks_[task_of_[operand->id()]].readers;
        if (!readers.empty() && readers.back() == position) continue;
        readers.push_back(position);
        task.operands.push_back(task_of_[operand->id()]);
      }
    }
    tasks_.push_back(std::move(task));
  }

  std::vector<Task> tasks_;
  /// By the id of a result.
  std::vector<size_t> task_of_;
};

// Wherever two orders have done the same tasks, the same bytes are alive. So between such places either can
// stand in for the other.
void take_lower_stretches(const TaskGraph& tasks, TaskOrder& best, const TaskOrder& other) {
  const std::vector<int64_t> ours = tasks.levels(best);
  const std::vector<int64_t> theirs = tasks.levels(other);
  std::vector<size_t> position(best.size());
  for (size_t i = 0; i < best.size(); ++i) position[best[i]] = i;
  for (size_t begin = 0, end = 1, reach = 0; end <= best.size(); ++end) {
    reach = std::max(reach, position[other[end - 1]] + 1);
    if (reach > end) continue;
    const auto stretch = [&](auto& list) { return std::span(list).subspan(begin, end - begin); };
    if (std::ranges::max(stretch(theirs)) < std::ranges::max(stretch(ours)))
      std::ranges::copy(stretch(other), stretch(best).begin());
    begin = end;
  }
}

bool has_only_tensor_work(const ir::Graph& graph) {
  return std::ranges::all_of(graph.nodes(), [](const ir::Node* node) {
    return !ir::belongs_to_runtime(node->op()) && node->outputs().size() == 1;
  });
}

}  // namespace

bool order_for_memory(ir::Graph& graph) {
  if (!has_only_tensor_work(graph)) return false;
  const TaskGraph tasks(graph);
  TaskOrder order = tasks.as_given();
  take_lower_stretches(tasks, order, tasks.depth_first());
  take_lower_stretches(tasks, order, tasks.thriftiest_first());
  if (std::ranges::is_sorted(order)) return false;

  const std::vector<ir::Node*> old = graph.nodes();
  for (const size_t task : order) {
    for (const ir::Node* node : tasks[task].nodes) {
      const ir::Node* moved = graph.add_node(
          {node->op(), {node->inputs().begin(), node->inputs().end()}, node->attributes(), node->origin});
      graph.replace_uses(node->output(), moved->output());
    }
  }
  for (ir::Node* node : old) graph.erase(node);
  return true;
}

MemoryPeak memory_peak(const ir::Graph& graph) {
  if (!has_only_tensor_work(graph)) return {};
  const TaskGraph tasks(graph);
  const std::vector<int64_t> levels = tasks.levels(tasks.as_given());
  const auto highest = std::ranges::max_element(levels);
  if (highest == levels.end() || *highest == 0) return {};
  const auto now = static_cast<size_t>(highest - levels.begin());
  TaskOrder alive;
  for (size_t task = 0; task <= now; ++task) {
    const std::vector<size_t>& readers = tasks[task].readers;
    if (tasks[task].bytes > 0 && (task == now || (!readers.empty() && readers.back() >= now)))
      alive.push_back(task);
  }
  std::ranges::sort(alive, {}, [&](size_t task) { return std::pair(-tasks[task].bytes, task); });
  MemoryPeak peak = {*highest, tasks[now].nodes.front()};
  for (const size_t task : alive) peak.alive.push_back(tasks[task].nodes.back()->output());
  return peak;
}

}  // namespace sprat::passes
