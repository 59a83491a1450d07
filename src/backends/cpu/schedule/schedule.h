// The CPU backend's schedule, as data. Each stage is a function over it:
//
//   once for a model    select ─► fuse ─► Schedule
//   once for a shape    place ─► PlacedJobs ─► tile ─► Steps
//   once for a run      execute
#pragma once

#include "backends/cpu/tasks/task.h"
#include "compiler/lifetimes.h"

namespace ulna::cpu {

/// An open graph's tasks and views, in the order in which they happen.
struct Schedule {
  static constexpr int no_item = -1;

  /// It is one or the other.
  struct Item {
    std::unique_ptr<const Task> task;
    const ir::Node* view = nullptr;
  };

  struct Value {
    /// The item that makes it. Inputs, constants and the values inside a task have none.
    int maker = no_item;
    /// The last item that reads its elements, also through a view. For an output that is past the end.
    int last_reader = no_item;
    int uses = 0;
    /// What the task that makes it can write.
    Layout layout = Layout::dense;
    std::uint8_t element_size = 0;
    bool is_flipped = false;
    /// For a constant that is the same for all shapes: its bytes as tasks read them.
    const std::byte* fixed = nullptr;
  };

  const ir::Graph& graph;
  const Kernels& kernels;
  /// Memory is short.
  bool lean;
  std::vector<Item> items = {};
  std::vector<Value> values = {};
  /// The positions of the graph's outputs, in the order in which they are made.
  std::vector<std::size_t> outputs_in_order = {};
  std::vector<PackedWeights> flipped_constants = {};
  std::set<std::string> notes = {};
};

struct PlacedJob {
  std::unique_ptr<Job> job;
  /// Null if the job only copies `copied` to another place.
  const Task* task;
  ir::ValueId copied;
  /// Its run of PlacedJobs::operands, which are as a Frame takes them.
  std::size_t first_operand;
  std::size_t inputs;
  std::size_t end_operand;
  /// The size of its inputs and outputs.
  std::int64_t bytes;
};

/// The jobs for one set of input shapes, and where each finds its operands.
struct PlacedJobs {
  std::vector<PlacedJob> jobs;
  std::vector<compiler::Location> operands;
  /// The buffers in the workspace, which no step has touched yet.
  compiler::Lifetimes buffers;
  /// What keeps the constants alive that were folded for these shapes.
  std::vector<std::shared_ptr<const void>> constants;

  Frame frame(const PlacedJob& job, const compiler::RunContext& context) const {
    return {context, &operands[job.first_operand], job.inputs};
  }
};

}  // namespace ulna::cpu
