// Golden plans: the steps that `cpu` makes of the blocks that networks are built from.
#include <regex>

#include "backends/cpu/kernels/dispatch.h"
#include "graph/internals.h"
#include "ops/assemble.h"
#include "ops/binary.h"
#include "ops/conv.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/unary.h"
#include "ops/view.h"
#include "support/models.h"
#include "ulna/unstable/report.h"

namespace ulna::testing {
namespace {

using Steps = std::vector<std::string>;
using enum ops::UnaryFunction;
using enum ops::BinaryFunction;

/// The parameter says whether the network is in floats or in bytes.
class CpuPlan : public ::testing::TestWithParam<DType> {
 protected:
  bool is_quantized() const { return GetParam() != DType::f32; }
  Encoding encoding() const { return is_quantized() ? Encoding{GetParam(), {0.02F, 3}} : Encoding{}; }
  std::optional<Encoding> result() const { return is_quantized() ? std::optional(encoding()) : std::nullopt; }

  Ref input(const Shape& shape) { return model_.input(encoding().with_shape(shape)); }
  Ref weights(const Shape& shape) {
    return model_.constant(
        is_quantized() ? TensorType{DType::i8, shape, {0.002F, 0}} : TensorType{DType::f32, shape}, -0.2,
        0.2);
  }
  Ref conv(Ref x, std::int64_t outputs, std::int64_t size, std::int64_t groups = 1) {
    return emit(
        ops::Conv{{.padding = ops::Padding::same_upper}, ops::FilterLayout::oti, groups, {}, result()},
        {x, weights({outputs, size, size, x.shape()[-1] / groups})});
  }
  Ref apply(ops::UnaryFunction function, Ref x) {
    return emit(ops::Unary{.function = function, .result = result()}, {x});
  }
  Ref apply(ops::BinaryFunction function, Ref a, Ref b) {
    return emit(ops::Binary{function, {}, result()}, {a, b});
  }

  /// The steps that compute `y`, in words that do not depend on the instruction set or the element type.
  Steps steps_for(Ref y) {
    model_.output(y);
    const Session session(Internals::wrap(model_.graph), {.threads = 1, .strict = true});
    EXPECT_TRUE(agree(session.run(model_.inputs), run_reference(model_.graph, model_.inputs)));
    Steps steps;
    for (const unstable::StepReport& step : unstable::plan(session, model_.inputs).steps) {
      // Bytes change their sign at the model's edges if the CPU's dot product takes the other one.
      if (step.kernel == "flip sign") continue;
      std::string name =
          std::regex_replace(step.kernel, std::regex("(gemm|winograd)[^+>]*[^+> ]"), "product");
      name = std::regex_replace(name, std::regex("(?:separable )?(depthwise|pool max)[^+>]*[^+> ]"), "$1");
      steps.push_back(std::regex_replace(name, std::regex("look up|silu|sigmoid|tanh"), "activation"));
    }
    return steps;
  }

 private:
  RandomModel model_{0};
};

TEST(CpuReport, AHybridProductIsHeldAgainstTheIntegerLimit) {
  for (const bool is_hybrid : {false, true}) {
    RandomModel model(0);
    const Ref x = model.input({DType::f32, {8, 64}});
    const Ref weights = model.constant({DType::i8, {32, 64}, {0.01F, 0}});
    model.output(emit(ops::MatMul{true, {}, std::nullopt, is_hybrid}, {x, weights}));
    const Session session(Internals::wrap(model.graph), {.strict = true});
    EXPECT_EQ(unstable::plan(session, model.inputs).steps.back().integer, is_hybrid);
  }
}

/// The kernel that a convolution of floats gets, with `same` padding.
std::string kernel_for(const Shape& image, const Shape& filter, std::int64_t dilation = 1) {
  RandomModel model(0);
  const ops::Window window{.dilations = Ints(image.rank() - 2, dilation),
                           .padding = ops::Padding::same_upper};
  model.output(emit(ops::Conv{window, ops::FilterLayout::oti, image[-1] / filter[-1]},
                    {model.input({DType::f32, image}), model.constant({DType::f32, filter})}));
  const Session session(Internals::wrap(model.graph), {.threads = 1, .strict = true});
  return unstable::plan(session, model.inputs).steps.back().kernel;
}

TEST(CpuAlgorithms, SuitTheFilter) {
  EXPECT_EQ(kernel_for({1, 32, 32, 64}, {64, 5, 5, 64}), "winograd F(4,3) f32");
  EXPECT_EQ(kernel_for({1, 32, 32, 64}, {64, 3, 3, 64}, 2), "winograd F(4,3) f32");
  EXPECT_EQ(kernel_for({1, 32, 32, 128}, {128, 3, 3, 32}), "winograd F(4,3) f32");
  EXPECT_EQ(kernel_for({1, 400, 128}, {128, 3, 128}, 4), "1-D winograd f32");
  EXPECT_EQ(kernel_for({1, 20, 20, 64}, {64, 3, 3, 64}, 18), "gemm f32 by taps");
  EXPECT_EQ(kernel_for({1, 4, 4, 64}, {64, 3, 3, 64}, (1 << 30) - 1), "gemm f32 by taps");
  EXPECT_EQ(kernel_for({1, 32, 32, 32}, {1, 9, 9, 32}), "gemm f32 + sum of taps");
  EXPECT_EQ(kernel_for({1, 32, 32, 16}, {32, 7, 7, 1}), "grouped f32");
}

TEST_P(CpuPlan, AC2fBlockCopiesNothing) {
  const Ref both = apply(silu, conv(input({1, 20, 20, 32}), 32, 1));
  ir::Refs pieces{ops::slice(both, 3, 0, 16), ops::slice(both, 3, 16, 32)};
  for (int bottleneck = 0; bottleneck < 2; ++bottleneck) {
    const Ref hidden = apply(silu, conv(pieces.back(), 16, 3));
    pieces.push_back(apply(add, pieces.back(), apply(silu, conv(hidden, 16, 3))));
  }
  EXPECT_EQ(steps_for(apply(silu, conv(ops::concat(pieces, 3), 32, 1))),
            (Steps{"product + activation", "product + activation", "product + activation + add",
                   "product + activation", "product + activation + add", "product + activation"}));
}

TEST_P(CpuPlan, AStreamingWindowIsCopiedOnlyOnItsWayInAndOut) {
  const Ref window = ops::concat({input({1, 4, 1, 16}), conv(input({1, 1, 1, 16}), 16, 1)}, 1);
  // Where bytes are flipped on their way in and out, that does the copying.
  const bool is_flipped = is_quantized() && is_signed(GetParam()) != cpu::chosen_kernels().signed_bytes;
  EXPECT_EQ(steps_for(ops::slice(window, 1, 1, 5)),
            (is_flipped ? Steps{"product"} : Steps{"product", "concat", "copy"}));
}

TEST_P(CpuPlan, AUNetSkipCopiesNothing) {
  const Ref skip = conv(input({1, 16, 16, 8}), 16, 3);
  const Ref small = conv(emit(ops::Pool{ops::PoolFunction::max, {2, 2}, {.strides = {2, 2}}}, {skip}), 32, 3);
  const Ref large = emit(ops::Resize{{1, 2}, ops::Interpolation::nearest},
                         {small, ops::integer_list(small.graph(), {16, 16})});
  EXPECT_EQ(steps_for(conv(ops::concat({skip, large}, 3), 8, 3)),
            (Steps{"product", "pool max", "product", "resize nearest", "product"}));
}

TEST_P(CpuPlan, ConvSiluAndAddAreOneStep) {
  const Ref x = input({1, 14, 14, 64});
  EXPECT_EQ(steps_for(apply(add, apply(silu, conv(x, 64, 3)), x)), Steps{"product + activation + add"});
}

TEST_P(CpuPlan, SqueezeAndExciteMakesNoPassOverTheImage) {
  const Ref x = input({1, 14, 14, 48});
  const Ref image = apply(silu, conv(x, 48, 3, 48));
  const Ref mean = emit(ops::Reduce{ops::ReduceFunction::mean, true, result()},
                        {image, ops::integer_list(x.graph(), {1, 2})});
  const Ref gate = apply(sigmoid, conv(apply(silu, conv(mean, 12, 1)), 48, 1));
  EXPECT_EQ(steps_for(apply(add, conv(apply(multiply, image, gate), 48, 1), x)),
            (Steps{"depthwise + activation + mean", "product + activation", "product + activation",
                   "multiply + product + residual"}));
}

TEST_P(CpuPlan, ElementwiseNodesAreOnePass) {
  const Ref a = input({8, 40});
  const Ref sum = apply(add, apply(multiply, a, input({40})), input({8, 1}));
  EXPECT_EQ(steps_for(apply(subtract, apply(multiply, apply(tanh, sum), a), sum)),
            Steps{"multiply + add + activation + multiply + subtract"});
}

TEST_P(CpuPlan, AGatedMlpMultipliesInAnEpilogue) {
  const Ref x = input({5, 32});
  const auto project = [&](Ref from, std::int64_t width) {
    return emit(ops::MatMul{.result = result()}, {from, weights({from.shape()[-1], width})});
  };
  const Ref gate = apply(silu, project(x, 64));
  const Ref up = project(x, 64);
  EXPECT_EQ(steps_for(project(apply(multiply, gate, up), 32)),
            (Steps{"product", "product + activation + multiply", "product"}));
}

TEST_P(CpuPlan, LargeImagesPassThroughAChain) {
  EXPECT_EQ(steps_for(conv(conv(conv(input({1, 128, 128, 8}), 48, 1), 48, 3, 48), 8, 1)),
            Steps{"product > depthwise > product"});
}

INSTANTIATE_TEST_SUITE_P(Golden, CpuPlan, ::testing::Values(DType::f32, DType::i8),
                         [](const auto& info) { return text("{}", info.param); });

}  // namespace
}  // namespace ulna::testing
