#include "backends/opencl/compile.h"

#include "backends/opencl/accessors.h"
#include "backends/opencl/passes.h"
#include "backends/opencl/rules/byte_dots.h"
#include "compiler/lifetimes.h"

namespace ulna::opencl {
namespace {

/// A step, and the tile that it has for now.
struct Choice {
  const ir::Node* node;
  Step step;
  Tile tile;
  Launch launch;

  void take(const Tile& other) {
    if (other != tile) launch = step.generate(tile = other);
  }
};

/// Every tile of a step uses the same places, so this holds whichever is chosen.
void lay_out(const Lowering& lowering, std::span<const Choice> choices, Schedule& schedule) {
  const std::vector<std::size_t> sizes = lowering.slot_sizes();
  compiler::Lifetimes lifetimes;
  // A GPU fetches whole lines of this size.
  for (const std::size_t size : sizes) lifetimes.add(round_up<std::size_t>(size, 256));
  for (const ir::ValueId input : lowering.graph.inputs()) {
    lifetimes.touch(input, 0);
    schedule.inputs.push_back({input, sizes[input]});
  }
  for (std::size_t i = 0; i < choices.size(); ++i) {
    for (const Argument& argument : choices[i].launch.arguments) {
      if (const auto* place = std::get_if<Place>(&argument)) lifetimes.touch(place->slot, 1 + i);
    }
  }
  for (const ir::Output& output : lowering.graph.outputs()) {
    require_supported(!lowering.graph.value(output.value).constant, "a result is a constant");
    lifetimes.touch(output.value, 1 + choices.size());
    schedule.outputs.push_back({output.value, sizes[output.value]});
  }
  const compiler::ArenaLayout layout = lifetimes.lay_out();
  for (const std::size_t offset : layout.offsets) schedule.addresses.push_back({nullptr, offset});
  schedule.description.device_workspace_size = layout.size;
  for (const std::size_t live : lifetimes.live_bytes(choices.size() + 2))
    schedule.description.steps.push_back({.live_bytes = live});
}

void describe(const Lowering& lowering, std::span<const Choice> choices, Schedule& schedule) {
  const std::vector<std::size_t> sizes = lowering.slot_sizes();
  std::vector<compiler::StepInfo>& steps = schedule.description.steps;
  steps.front().kernel = "upload";
  steps.back().kernel = "download";
  for (const Schedule::Port& port : schedule.inputs)
    steps.front().bytes += static_cast<std::int64_t>(port.size);
  for (const Schedule::Port& port : schedule.outputs)
    steps.back().bytes += static_cast<std::int64_t>(port.size);
  for (std::size_t i = 0; i < choices.size(); ++i) {
    const auto& [node, step, tile, launch] = choices[i];
    compiler::StepInfo info =
        compiler::describe_node(lowering.graph, *node, text("{} {}", launch.name, tile));
    if (lowering.narrow_products.contains(node)) info.kernel += ", fp16";
    std::vector<const ir::Node*> nodes(launch.nodes.begin(), launch.nodes.end());
    std::ranges::sort(nodes, {}, [](const ir::Node* each) { return each->outputs[0]; });
    info.origins = nullptr;
    for (const ir::Node* each : nodes) info.origins = merge(info.origins, each->origins);
    info.bytes = 0;
    for (const Argument& argument : launch.arguments) {
      if (const auto* place = std::get_if<Place>(&argument))
        info.bytes += static_cast<std::int64_t>(sizes[place->slot]);
      if (const auto* constant = std::get_if<Constant>(&argument))
        info.bytes += static_cast<std::int64_t>((*constant)->size());
    }
    info.live_bytes = steps[1 + i].live_bytes;
    steps[1 + i] = std::move(info);
  }
}

void tune(Tuner& tuner, std::span<Choice> choices, std::span<const Address> addresses,
          const OpenClOptions& options) {
  std::vector<Choice*> unknown;
  for (Choice& choice : choices) {
    const std::optional<Tile> known = tuner.recall(choice.step, choice.launch);
    known ? choice.take(*known) : unknown.push_back(&choice);
  }
  const auto total = static_cast<int>(unknown.size());
  for (int done = 0; total > 0 && done <= total; ++done) {
    if (options.on_progress) options.on_progress(done, total);
    if (done == total) break;
    // An earlier step may have been just like it.
    Choice& choice = *unknown[done];
    const std::optional<Tile> known = tuner.recall(choice.step, choice.launch);
    choice.take(known ? *known : tuner.tune(choice.step, choice.launch, addresses));
  }
}

/// The next tile that asks for less: a smaller group, or else fewer results for each work-item.
const Tile* smaller_tile(const Choice& choice) {
  const auto demands = [](const Tile& tile) {
    return std::pair(tile.group_size(), tile.rows * tile.columns);
  };
  const auto [size, results] = demands(choice.tile);
  const auto found = std::ranges::find_if(choice.step.tiles, [&](const Tile& tile) {
    const auto [own_size, own_results] = demands(tile);
    return own_size <= size && own_results <= results && own_size * own_results < size * results;
  });
  return found == choice.step.tiles.end() ? nullptr : &*found;
}

/// How many registers a kernel takes, and so whether the device can run it, is known only once it is built.
void build(Executor& executor, std::span<Choice> choices, Schedule& schedule,
           std::unordered_set<std::string>& launched) {
  for (bool all_fit = false; !std::exchange(all_fit, true);) {
    std::vector<std::string_view> sources;
    for (const Choice& choice : choices) sources.emplace_back(choice.launch.source);
    const std::vector<Built> built = executor.programs.get(sources);
    schedule.calls.clear();
    schedule.faults.clear();
    for (std::size_t i = 0; i < choices.size(); ++i) {
      Choice& choice = choices[i];
      const Call& call = schedule.calls.emplace_back(choice.launch, built[i], schedule.faults);
      if (launched.contains(choice.launch.source)) continue;
      const bool can_run =
          call.fits(executor.queue->device()) && call.can_launch(executor, schedule.addresses);
      executor.clear_status();
      if (can_run) {
        launched.insert(choice.launch.source);
        continue;
      }
      const Tile* smaller = smaller_tile(choice);
      if (smaller == nullptr)
        fail(ErrorKind::device, "the kernel for {} is too large for the device", choice.node->label());
      choice.take(*smaller);
      all_fit = false;
    }
  }
}

}  // namespace

std::unique_ptr<const compiler::Executable> Compiler::compile(const ir::Graph& given,
                                                              const compiler::CompileContext& context) {
  const ir::Graph graph = prepare(given, device, context);
  Lowering lowering(graph, executor->slabs, device, context);
  if (std::ranges::any_of(graph.values(), [](const ir::Value& value) {
        return !value.constant && value.type.quantization;
      })) {
    const std::scoped_lock lock(executor->mutex);
    if (!byte_dot) byte_dot = working_byte_dot(*executor, device);
    lowering.byte_dot = *byte_dot;
  }
  const std::vector<const ir::Node*> nodes = plan_fusion(lowering);
  Schedule schedule;
  if (context.options.precision == Precision::fp16)
    schedule.description.notes = plan_halves(lowering, context);
  if (context.options.precision == Precision::bf16)
    schedule.description.notes.insert("opencl has no bf16 kernels, so it computes in fp32");

  std::vector<Choice> choices;
  for (const ir::Node* node : nodes) {
    const Rule& rule = *rule_for(*node);
    executor->slabs.begin_kernel();
    Step step = (rule.lower != nullptr ? rule.lower : map_step)(lowering, *node);
    step.problem = text("{} from {} to {}", node->op.name(), graph.type(node->inputs[0]).shape,
                        graph.type(node->outputs[0]).shape);
    if (operand(*node, 1) != ir::none) step.problem += text(" with {}", graph.type(node->inputs[1]).shape);
    const Tile tile = pick_tile ? pick_tile(step.tiles) : step.tiles.front();
    Launch launch = step.generate(tile);
    require_supported(sizeof(cl_ulong) * launch.arguments.size() <=
                          std::max<std::size_t>(device.most_parameter_bytes, 1024),
                      "the kernel for {} would have too many arguments", node->label());
    choices.push_back({node, std::move(step), tile, std::move(launch)});
  }
  lay_out(lowering, choices, schedule);
  const std::size_t arena = schedule.description.device_workspace_size;
  if (arena + context.weights.size() > device.memory_bytes || arena > device.most_buffer_bytes) {
    fail(ErrorKind::device,
         "too little device memory: {} bytes of weights and {} of workspace are needed, and {} has {}, and "
         "{} in one piece",
         context.weights.size(), arena, device.name, device.memory_bytes, device.most_buffer_bytes);
  }

  const std::scoped_lock lock(executor->mutex);
  executor->reserve(arena);
  if (!pick_tile) tune(tuner, choices, schedule.addresses, context.options.opencl);
  const Programs::Counts before = executor->programs.counts();
  build(*executor, choices, schedule, launched);
  if (const Programs::Counts after = executor->programs.counts(); context.options.log) {
    context.options.log(Severity::debug,
                        text("opencl: {} kernels compiled, {} from the cache",
                             after.compiled - before.compiled, after.loaded - before.loaded));
  }
  describe(lowering, choices, schedule);
  return make_executable(executor, std::move(schedule));
}

}  // namespace ulna::opencl
