#include "backends/plugin/hosted.h"

#include "compiler/storage.h"
#include "ulna/options.h"

namespace ulna::plugin {
namespace {

class HostedSteps final : public compiler::Executable {
 public:
  HostedSteps(const ir::Graph& graph, const ArenaPlanner& planner) : graph_(graph), storage_(graph) {
    for (const ir::Node& node : graph_.nodes()) {
      for (const auto* values : {&node.inputs, &node.outputs}) {
        for (const ir::ValueId value : *values) storage_.touch(value, description_.steps.size());
      }
      description_.steps.push_back(compiler::describe_node(graph_, node, node.op.as<Hosted>()->title));
    }
    description_.workspace_size = storage_.finish(planner, description_.steps);
  }

  const compiler::Description& describe() const override { return description_; }

  void run(const compiler::RunContext& context) const override {
    const auto buffers = [&](const std::vector<ir::ValueId>& values) {
      std::vector<compiler::Buffer> found(values.size());
      for (std::size_t i = 0; i < found.size(); ++i)
        found[i].data = storage_.location(values[i]).resolve(context);
      return found;
    };
    compiler::run_steps(graph_.nodes().size(), context, [&](std::size_t step) {
      const ir::Node& node = graph_.nodes()[step];
      node.op.as<Hosted>()->kernel(buffers(node.inputs), buffers(node.outputs));
    });
  }

 private:
  ir::Graph graph_;
  compiler::StoragePlanner storage_;
  compiler::Description description_;
};

class HostedBackend final : public compiler::PerShapeBackend {
 public:
  std::string_view name() const override { return hosted_backend; }

  compiler::Support supports(const ir::Graph&, const ir::Node& node) const override {
    return {node.op.is<Hosted>() ? "" : "the program's own backends did not take it"};
  }

  std::unique_ptr<const compiler::Executable> compile(
      const ir::Graph& graph, const compiler::CompileContext& context) const override {
    return std::make_unique<HostedSteps>(graph, context.options.arena_planner);
  }
};

}  // namespace

std::unique_ptr<compiler::Backend> make_hosted_backend() { return std::make_unique<HostedBackend>(); }

}  // namespace ulna::plugin
