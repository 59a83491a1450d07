// Where the values of a compiled graph live during a run.
#pragma once

#include "backend/arena.h"
#include "backend/backend.h"

namespace ulna::backend {

/// An address that is known once a run's buffers are.
struct Location {
  enum class Region : std::uint8_t { fixed, input, output, workspace };

  Region region = Region::fixed;
  /// Which input or output.
  std::size_t index = 0;
  std::size_t offset = 0;
  /// The address itself, for a constant. Null for an operand that is left out.
  const std::byte* fixed = nullptr;

  std::byte* resolve(const RunContext& context) const {
    switch (region) {
      case Region::input: return context.inputs[index].data + offset;
      case Region::output: return context.outputs[index].data + offset;
      case Region::workspace: return context.workspace + offset;
      case Region::fixed: break;
    }
    return const_cast<std::byte*>(fixed) + offset;
  }
};

/// Is told which steps touch which values, and then gives each value a Location. The graph's inputs and
/// outputs are used in place, and the rest share the workspace.
class StoragePlanner {
 public:
  explicit StoragePlanner(const ir::Graph& graph);

  void touch(ir::ValueId value, std::size_t step);
  /// Makes `view` another name for the bytes of `value` from `offset` on. Fails if that would take a copy.
  bool try_alias(ir::ValueId view, ir::ValueId value, std::size_t offset = 0);
  /// Further places, which are then named like values: a buffer, one for one step alone, and a constant.
  ir::ValueId add_buffer(std::size_t size);
  ir::ValueId add_scratch(std::size_t size, std::size_t step);
  ir::ValueId add_fixed(const std::byte* data);

  /// Lays out the workspace and returns its size. Only then are locations known. Tells each of `steps` how
  /// much of it is in use.
  std::size_t finish(const ArenaPlanner& planner = {}, std::span<StepInfo> steps = {});
  Location location(ir::ValueId value) const;

 private:
  struct Slot {
    ir::ValueId owner;
    Location location;
    std::size_t size;
    /// Within its owner.
    std::size_t offset = 0;
    std::size_t first_step = SIZE_MAX;
    std::size_t last_step = 0;
  };

  ir::ValueId owner_of(ir::ValueId value) const;

  std::vector<Slot> slots_;
};

}  // namespace ulna::backend
