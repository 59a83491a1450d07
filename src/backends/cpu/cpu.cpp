#include "backends/cpu/cpu.h"

#include "backends/cpu/packing/panels.h"
#include "backends/cpu/schedule/execute.h"
#include "backends/cpu/schedule/fuse.h"
#include "backends/cpu/schedule/place.h"
#include "backends/cpu/schedule/select.h"
#include "ops/decoder_attention.h"

namespace ulna::cpu {
namespace {

class Prepared final : public compiler::Prepared {
 public:
  Prepared(Schedule schedule, const Threads& threads, const ArenaPlanner& planner)
      : schedule_(std::move(schedule)), threads_(threads), planner_(planner) {}

  std::unique_ptr<const compiler::Executable> reshape(const compiler::Dims& dims) const override {
    PlacedJobs placed = place(schedule_, dims);
    std::vector<Step> steps = tile(schedule_, placed.jobs, threads_);
    return make_executable(schedule_, std::move(placed), std::move(steps), planner_);
  }

 private:
  Schedule schedule_;
  Threads threads_;
  const ArenaPlanner& planner_;
};

class Backend final : public compiler::Backend {
 public:
  Backend(const Kernels& kernels, bool has_mixed_cores)
      : kernels_(kernels), has_mixed_cores_(has_mixed_cores) {}

  std::string_view name() const override { return "cpu"; }

  passes::Target target() const override { return passes::Target::cpu; }

  compiler::Support supports(const ir::Graph& graph, const ir::Node& node) const override {
    return {refuse(graph, node)};
  }

  std::unique_ptr<const compiler::Prepared> prepare(const ir::Graph& graph, compiler::Sample& sample,
                                                    const compiler::CompileContext& compile) const override {
    const Options& options = compile.options;
    const bool has_kv_cache = std::ranges::any_of(graph.nodes(), [](const ir::Node& node) {
      return node.op.is<ops::DecoderAttention>() && node.input(ops::DecoderAttention::past_keys) != ir::none;
    });
    Context context{graph,        sample,      {kernels_, compile.weights}, options.precision,
                    compile.lean, has_kv_cache};
    context.overflowed = compile.overflowed;
    const bool is_fp16 = options.precision == Precision::fp16;
    if (options.precision != Precision::fp32 && !multiplies(kernels_, is_fp16 ? Word::f16x2 : Word::bf16x2)) {
      context.notes.insert(
          text("this CPU has no {} arithmetic, so it computes in fp32", is_fp16 ? "fp16" : "bf16"));
      context.precision = Precision::fp32;
    }
    return std::make_unique<Prepared>(fuse(context), Threads{options.threads, has_mixed_cores_ ? 3 : 1},
                                      options.arena_planner);
  }

 private:
  const Kernels& kernels_;
  bool has_mixed_cores_;
};

}  // namespace

std::unique_ptr<compiler::Backend> make_backend(const Kernels& kernels, bool has_mixed_cores) {
  return std::make_unique<Backend>(kernels, has_mixed_cores);
}

}  // namespace ulna::cpu
