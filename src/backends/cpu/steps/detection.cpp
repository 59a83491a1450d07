#include "ops/detection.h"

#include "backends/cpu/steps/rules.h"
#include "core/arithmetic.h"
#include "core/memory.h"

namespace ulna::cpu {
namespace {

/// A constant may lie misaligned in its file, so it is read from a copy.
ir::ValueId aligned(Lowering& lowering, ir::ValueId value) {
  const Tensor constant = lowering.constant(value);
  if (!constant) return value;
  return lowering.add_constant(
      lowering.weights.get({&constant, 1}, "copy", constant.bytes().size(),
                           [&](std::byte* copy) { std::ranges::copy(constant.bytes(), copy); }));
}

/// Nearly all the work is finding each box's best score, which has a kernel.
void lower_detection(Lowering& lowering, const Fusion& fusion) {
  const auto& op = fusion.op<ops::DetectionPostProcess>();
  const Size boxes = lowering.shape(fusion.input(1))[1];
  const Size scores_per_box = lowering.shape(fusion.input(1))[2];
  const Size offsets_per_box = lowering.shape(fusion.input(0))[2];
  const std::size_t best_size = round_up<std::size_t>(boxes * 4, memory_alignment);
  auto run = [=, &max_rows = lowering.kernels.max_rows](const Frame& frame) {
    const auto floats = [](std::byte* data) { return reinterpret_cast<float*>(data); };
    const float* scores = floats(frame.input(1)) + scores_per_box - op.classes;
    float* best = op.per_class ? nullptr : floats(frame.scratch());
    if (best != nullptr)
      max_rows(
          {.input = {scores, scores_per_box * 4}, .output = {best, 4}, .rows = boxes, .columns = op.classes});
    std::pmr::monotonic_buffer_resource memory(frame.scratch() + best_size, op.memory_needed(boxes),
                                               std::pmr::null_memory_resource());
    op.detect({boxes,
               floats(frame.input(0)),
               offsets_per_box,
               scores,
               scores_per_box,
               best,
               floats(frame.input(2)),
               {floats(frame.output(0)), floats(frame.output(1)), floats(frame.output(2)),
                floats(frame.output(3))}},
              memory);
  };
  lowering.add_step(lowering.describe(fusion, "detection"),
                    {{aligned(lowering, fusion.input(0)), aligned(lowering, fusion.input(1)),
                      aligned(lowering, fusion.input(2))},
                     fusion.node->outputs,
                     std::move(run),
                     best_size + op.memory_needed(boxes)});
}

constexpr std::array rules{Rule{ops::DetectionPostProcess::name, never_refuse, lower_detection}};

}  // namespace

std::span<const Rule> detection_rules() { return rules; }

}  // namespace ulna::cpu
