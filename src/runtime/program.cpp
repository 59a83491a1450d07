#include "runtime/program.h"

#include "graph/copier.h"
#include "runtime/control_flow.h"

namespace ulna::runtime {
namespace {

class StraightProgram final : public Program {
 public:
  StraightProgram(ir::Graph graph, std::vector<bool> deciding, const Environment& environment)
      : plans_(std::move(graph), std::move(deciding), environment) {}

  std::vector<Tensor> run(ir::Tensors inputs, Workspace& workspace) const override {
    const std::shared_ptr<const Plan> plan = plans_.plan_for(inputs);
    std::vector<Tensor> outputs(plan->output_types().size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!plan->passed_input(i)) outputs[i] = plan->memory().tensor(plan->output_types()[i]);
    }
    plan->run(inputs, outputs, workspace);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (const std::optional<std::size_t> input = plan->passed_input(i)) outputs[i] = inputs[*input];
    }
    return outputs;
  }
  bool has_stages() const override { return false; }
  std::shared_ptr<const Plan> single_plan(ir::Tensors inputs) const override {
    return plans_.plan_for(inputs);
  }

 private:
  PlanCache plans_;
};

std::vector<bool> deciding_flags(const std::vector<ir::ValueId>& inputs, const StageOutline& outline) {
  std::vector<bool> flags;
  flags.reserve(inputs.size());
  for (const ir::ValueId input : inputs) flags.push_back(std::ranges::count(outline.deciding, input) > 0);
  return flags;
}

/// Runs stages in turn, and passes tensors between them.
class StagedProgram final : public Program {
 public:
  StagedProgram(const ir::Graph& graph, const std::vector<StageOutline>& outlines,
                const Environment& environment)
      : graph_(graph), last_use_(graph.values().size()) {
    for (std::size_t id = 0; id < graph.nodes().size(); ++id) {
      for (const ir::ValueId input : graph.nodes()[id].inputs) {
        if (input != ir::none) last_use_[input] = id;
      }
    }
    for (const ir::Output& output : graph.outputs()) {
      last_use_[output.value] = graph.nodes().size();
      outputs_.push_back(output.value);
    }
    for (const StageOutline& outline : outlines) {
      if (outline.is_control_flow) {
        const ir::Node& node = graph.nodes()[outline.first_node];
        stages_.push_back(
            {node.inputs, node.outputs, outline.end_node, make_control_flow(node, environment)});
      } else {
        stages_.push_back(make_straight_stage(outline, environment));
      }
    }
  }

  std::vector<Tensor> run(ir::Tensors inputs, Workspace& workspace) const override {
    Live live;
    for (std::size_t i = 0; i < inputs.size(); ++i) live[graph_.inputs()[i]] = inputs[i];
    for (const Stage& stage : stages_) {
      std::vector<Tensor> results = stage.program->run(gather(stage.inputs, live), workspace);
      for (std::size_t i = 0; i < results.size(); ++i) live[stage.outputs[i]] = std::move(results[i]);
      std::erase_if(live, [&](const auto& item) { return last_use_[item.first] < stage.end_node; });
    }
    return gather(outputs_, live);
  }

 private:
  using Live = std::map<ir::ValueId, Tensor>;

  struct Stage {
    std::vector<ir::ValueId> inputs;
    std::vector<ir::ValueId> outputs;
    std::size_t end_node = 0;
    std::unique_ptr<const Program> program;
  };

  Stage make_straight_stage(const StageOutline& outline, const Environment& environment) const {
    std::vector<const ir::Node*> nodes;
    for (std::size_t id = outline.first_node; id < outline.end_node; ++id)
      nodes.push_back(&graph_.nodes()[id]);
    ir::Piece piece =
        extract(graph_, nodes, [&](ir::ValueId value) { return last_use_[value] >= outline.end_node; });
    return {piece.inputs, piece.outputs, outline.end_node,
            std::make_unique<StraightProgram>(std::move(piece.graph), deciding_flags(piece.inputs, outline),
                                              environment)};
  }

  std::vector<Tensor> gather(const std::vector<ir::ValueId>& values, const Live& live) const {
    std::vector<Tensor> tensors;
    tensors.reserve(values.size());
    for (const ir::ValueId value : values) {
      if (value == ir::none) {
        tensors.emplace_back();
      } else {
        tensors.push_back(graph_.value(value).constant ? graph_.value(value).constant : live.at(value));
      }
    }
    return tensors;
  }

  ir::Graph graph_;
  /// For each value, the last node that reads it.
  std::vector<std::size_t> last_use_;
  std::vector<ir::ValueId> outputs_;
  std::vector<Stage> stages_;
};

}  // namespace

std::unique_ptr<const Program> make_program(const ir::Graph& graph, const Environment& environment,
                                            Inputs inputs) {
  const std::vector<StageOutline> outlines = outline_stages(graph, inputs);
  if (outlines.size() == 1 && !outlines.front().is_control_flow) {
    return std::make_unique<StraightProgram>(graph, deciding_flags(graph.inputs(), outlines.front()),
                                             environment);
  }
  return std::make_unique<StagedProgram>(graph, outlines, environment);
}

}  // namespace ulna::runtime
