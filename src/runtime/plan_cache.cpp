#include "runtime/plan_cache.h"

#include "passes/passes.h"
#include "runtime/transfer.h"

namespace ulna::runtime {
namespace {

// A plan holds no weights and no workspace, so this many cost little.
constexpr std::size_t most_plans = 32;

std::string_view as_characters(const auto& span) {
  return {reinterpret_cast<const char*>(span.data()), span.size_bytes()};
}

}  // namespace

PlanCache::PlanCache(ir::Graph graph, std::vector<bool> deciding, const Environment& environment)
    : graph_(std::move(graph)), deciding_(std::move(deciding)), environment_(environment) {
  ir::Types types;
  for (const ir::ValueId input : graph_.inputs()) types.push_back(graph_.type(input));
  const bool is_static =
      std::ranges::all_of(types, [](const TensorType& type) { return type.shape.is_static(); });
  if (is_static && std::ranges::count(deciding_, true) == 0) only_plan_ = compile({}, types);
}

void PlanCache::visit_key(ir::Tensors inputs, const auto& visit) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape();
    const auto rank = static_cast<char>(shape.rank());
    visit(std::string_view(&rank, 1));
    visit(as_characters(std::span(shape.begin(), shape.end())));
    if (deciding_[i]) visit(as_characters(inputs[i].bytes()));
  }
}

std::shared_ptr<const Plan> PlanCache::find(ir::Tensors inputs) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    std::string_view rest = entry.key;
    bool same = true;
    visit_key(inputs, [&](std::string_view piece) {
      same = same && rest.starts_with(piece);
      if (same) rest.remove_prefix(piece.size());
    });
    return same;
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->plan;
}

std::shared_ptr<const Plan> PlanCache::compile(ir::Tensors inputs, const ir::Types& types) const {
  std::vector<Tensor> known(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (deciding_[i]) known[i] = Tensor::copy_of(types[i], inputs[i].bytes());
  }
  const ir::Graph specialised = passes::specialise(graph_, types, known);
  try {
    return std::make_shared<const Plan>(specialised, environment_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::limit || !environment_.try_going_lean()) throw;
  }
  {
    const std::scoped_lock lock(mutex_);
    entries_.clear();
  }
  return std::make_shared<const Plan>(specialised, environment_);
}

std::shared_ptr<const Plan> PlanCache::plan_for(ir::Tensors inputs) const {
  if (only_plan_) return only_plan_;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!deciding_[i] || !inputs[i].is_on_device()) continue;
    std::vector<Tensor> readable(inputs.begin(), inputs.end());
    readable[i] = on_host(inputs[i]);
    return plan_for(readable);
  }
  if (std::shared_ptr<const Plan> plan = find(inputs)) return plan;

  Entry entry;
  ir::Types types;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    types.push_back(ops::Encoding::of(graph_.type(graph_.inputs()[i])).with_shape(inputs[i].shape()));
  }
  visit_key(inputs, [&](std::string_view piece) { entry.key += piece; });
  try {
    // Outside the lock, so that a new shape does not hold up other threads' runs.
    entry.plan = compile(inputs, types);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_model) throw;
    fail(ErrorKind::invalid_argument, "the model cannot take these inputs: {}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  if (entries_.size() == most_plans) entries_.pop_back();
  return entries_.emplace_front(std::move(entry)).plan;
}

}  // namespace ulna::runtime
