#include "runtime/plan_cache.h"

#include "core/memory.h"
#include "ops/common.h"
#include "runtime/transfer.h"

namespace ulna::runtime {
namespace {

/// Roughly what a plan's steps and their descriptions take for each node of its graph.
constexpr std::size_t bytes_per_node = 512;
/// Each that does not suit a new shape costs a try, so only the latest are tried.
constexpr std::size_t most_preparations = 4;

/// Allocates the constants that are folded for one plan, and remembers the large ones.
class FoldedConstants {
 public:
  explicit FoldedConstants(const compiler::MemoryBudget& memory) : memory_(memory) {}

  Tensor allocate(TensorType type) {
    // Shape arithmetic makes hundreds of tiny results, which are not worth counting.
    constexpr std::size_t smallest_counted = 4096;
    if (type.byte_size() < smallest_counted) return uninitialised_tensor(std::move(type));
    Tensor tensor = memory_.lasting_tensor(std::move(type));
    counted_.emplace_back(tensor.owner(), tensor.bytes().size());
    return tensor;
  }

  std::size_t bytes_alive() const {
    std::size_t bytes = 0;
    for (const auto& [owner, size] : counted_) bytes += owner.expired() ? 0 : size;
    return bytes;
  }

 private:
  const compiler::MemoryBudget& memory_;
  std::vector<std::pair<std::weak_ptr<const void>, std::size_t>> counted_;
};

std::string_view as_characters(const auto& span) {
  return {reinterpret_cast<const char*>(span.data()), span.size_bytes()};
}

}  // namespace

PlanCache::PlanCache(ir::Graph graph, std::vector<bool> deciding, const Environment& environment)
    : graph_(std::move(graph)),
      deciding_(std::move(deciding)),
      environment_(environment),
      shelf_(environment.plans()) {
  ir::Types types;
  for (const ir::ValueId input : graph_.inputs()) types.push_back(graph_.type(input));
  const bool is_static =
      std::ranges::all_of(types, [](const TensorType& type) { return type.shape.is_static(); });
  if (is_static && std::ranges::count(deciding_, true) == 0) only_plan_ = compile({}, types).plan;
}

void PlanCache::visit_key(ir::Tensors inputs, const auto& visit) const {
  const std::size_t overflows = environment_.overflows();
  visit(as_characters(std::span(&overflows, 1)));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape();
    const auto rank = static_cast<char>(shape.rank());
    visit(std::string_view(&rank, 1));
    visit(as_characters(std::span(shape.begin(), shape.end())));
    if (deciding_[i]) visit(as_characters(inputs[i].bytes()));
  }
}

std::shared_ptr<const Plan> PlanCache::find(ir::Tensors inputs) const {
  return shelf_.find([&](std::string_view rest) {
    bool same = true;
    visit_key(inputs, [&](std::string_view piece) {
      same = same && rest.starts_with(piece);
      if (same) rest.remove_prefix(piece.size());
    });
    return same;
  });
}

std::shared_ptr<const Plan> PlanCache::try_reshaping(const PlanRequest& request) const {
  std::unique_lock lock(mutex_);
  const std::vector candidates = preparations_;
  lock.unlock();
  for (const std::weak_ptr<const Preparation>& candidate : candidates) {
    const std::shared_ptr<const Preparation> preparation = candidate.lock();
    if (std::shared_ptr<const Plan> plan = preparation ? preparation->reshape(request) : nullptr) return plan;
  }
  return nullptr;
}

PlanCache::Compiled PlanCache::compile(ir::Tensors inputs, const ir::Types& types) const {
  FoldedConstants folded(environment_.memory());
  PlanRequest request{types, std::vector<Tensor>(types.size()),
                      [&](TensorType type) { return folded.allocate(std::move(type)); }};
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (deciding_[i]) request.known_inputs[i] = Tensor::copy_of(types[i], inputs[i].bytes());
  }
  Compiled compiled{nullptr, bytes_per_node * graph_.nodes().size()};
  try {
    compiled.plan = try_reshaping(request);
    if (!compiled.plan) {
      compiled.plan = Preparation::make(graph_, request, environment_);
      // Weights that were packed from constants that are gone are of no use to any other plan.
      compiled.bytes += environment_.weights().drop_orphans();
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::limit || !environment_.try_going_lean()) throw;
    return compile(inputs, types);
  }
  compiled.bytes += folded.bytes_alive();

  const std::shared_ptr<const Preparation>& used = compiled.plan->preparation();
  const std::scoped_lock lock(mutex_);
  std::erase_if(preparations_, [&](const auto& other) { return other.expired() || other.lock() == used; });
  preparations_.insert(preparations_.begin(), used);
  if (preparations_.size() > most_preparations) preparations_.pop_back();
  return compiled;
}

std::shared_ptr<const Plan> PlanCache::plan_for(ir::Tensors inputs) const {
  if (only_plan_ && environment_.overflows() == 0) return only_plan_;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!deciding_[i] || !inputs[i].is_on_device()) continue;
    std::vector<Tensor> readable(inputs.begin(), inputs.end());
    readable[i] = on_host(inputs[i]);
    return plan_for(readable);
  }
  if (std::shared_ptr<const Plan> plan = find(inputs)) return plan;

  ir::Types types;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    types.push_back(ops::Encoding::of(graph_.type(graph_.inputs()[i])).with_shape(inputs[i].shape()));
  }
  std::string key;
  visit_key(inputs, [&](std::string_view piece) { key += piece; });
  Compiled compiled;
  try {
    // No lock is held, so a new shape does not hold up other threads' runs.
    compiled = compile(inputs, types);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model) throw;
    fail(ErrorKind::invalid_argument, "the model cannot take these inputs: {}", error.what());
  }
  shelf_.add(std::move(key), compiled.plan, compiled.bytes);
  return compiled.plan;
}

}  // namespace ulna::runtime
