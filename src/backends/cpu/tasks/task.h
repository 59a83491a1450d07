// The two units of the CPU's schedule.
//
// A Task is a fused group of nodes, prepared once. It is independent of shapes, and owns its packed weights.
// Reshaping it gives a Job, which knows its sizes and strides and can compute any region of its result. Jobs
// say what they cost, and leave it to the tiler to cut them up and to share them among threads.
#pragma once

#include "backends/cpu/tasks/context.h"
#include "backends/cpu/tasks/layout.h"
#include "backends/cpu/tasks/nest.h"
#include "backends/cpu/tasks/program.h"
#include "backends/cpu/tasks/reducer.h"
#include "core/thread_pool.h"

namespace ulna::cpu {

/// The nodes of one task, in the order in which their work is done.
struct Fusion {
  /// Elementwise nodes that compute the first operand of `node` as it is needed.
  std::vector<const ir::Node*> prologue = {};
  /// The node that has a kernel of its own. It is null in a task of elementwise nodes alone.
  const ir::Node* node = nullptr;
  /// An addition of `residual` that the kernel does in its registers.
  const ir::Node* sum = nullptr;
  ir::ValueId residual = ir::none;
  /// Further elementwise nodes, and the name by which they know the kernel's result.
  std::vector<const ir::Node*> epilogue = {};
  ir::ValueId epilogue_operand = ir::none;
  ir::ValueId result = ir::none;
  /// A mean of `result` over its height and width, as squeeze-and-excite takes.
  const ir::Node* mean = nullptr;

  ir::ValueId input(std::size_t index) const { return node->input(index); }
  template <typename T>
  const T& op() const {
    return *node->op.as<T>();
  }
};

/// An operand of a task, and how the task needs it laid out. The value is `none` if it is left out.
struct Port {
  ir::ValueId value;
  Layout layout = Layout::dense;
};

/// A task's operands for one set of input shapes.
struct Operands {
  const compiler::Dims& dims;
  /// One for each of the task's ports.
  std::span<const Placement> inputs;
  std::span<const Placement> outputs;

  const Shape& shape(ir::ValueId value) const { return dims.shape(value); }
};

/// Where a job finds its operands during a run.
class Frame {
 public:
  /// `operands` are the inputs, then the outputs, then the memory that threads share.
  Frame(const compiler::RunContext& context, const compiler::Location* operands, std::size_t inputs)
      : context_(context), operands_(operands), inputs_(inputs) {}

  /// Null for an operand that is left out.
  std::byte* input(std::size_t index) const { return operands_[index].resolve(context_); }
  std::byte* output(std::size_t index = 0) const { return operands_[inputs_ + index].resolve(context_); }

  /// A job of one region has the step's threads to itself, and may share out loops of its own among them.
  void lend(Team& team, int threads) {
    team_ = &team;
    threads_ = threads;
  }
  int threads() const { return threads_; }
  /// `count` must be at most `threads()`.
  void for_each(Size count, const auto& task) const {
    count == 1 ? task(0, 0) : team_->for_each(count, threads_, task);
  }

 private:
  Team* team_ = nullptr;
  int threads_ = 1;
  const compiler::RunContext& context_;
  const compiler::Location* operands_;
  std::size_t inputs_;
};

/// A program that runs inside a task, whose inputs from `first_input` on are its operands.
struct FusedProgram : ElementwiseProgram {
  std::size_t first_input = 0;
  /// Operand 0 is then no input, but what the task's kernel has just written.
  bool reads_output = false;
  ir::ValueId result = ir::none;

  explicit operator bool() const { return !code.empty(); }
};

class Job;

class Task {
 public:
  /// `kernel_inputs` come first among the inputs. The fusion's other operands are added after them.
  Task(const Context& context, const Fusion& fusion, std::vector<Port> kernel_inputs,
       Layout output_layout = Layout::dense);
  virtual ~Task() = default;

  /// Null if there is nothing to do.
  virtual std::unique_ptr<Job> reshape(const Operands& operands) const = 0;

  const Kernels& kernels;
  const Fusion fusion;
  std::vector<Port> inputs;
  /// The fusion's result, and then the node's other results or the mean.
  std::vector<Port> outputs;
  FusedProgram prologue;
  FusedProgram epilogue;
  /// Its position among the inputs. The port is there even if there is no residual.
  std::size_t residual = 0;
  std::optional<ReductionRule> mean;
  /// The result may be placed over a dead operand of the epilogue, as the product of a gated MLP is over its
  /// gate.
  bool may_overwrite_epilogue_operand = false;
};

/// A fused program with its strides. It sees its result as a matrix with a column for each channel.
class BoundProgram {
 public:
  BoundProgram() = default;
  BoundProgram(const FusedProgram& program, const Operands& operands);

  explicit operator bool() const { return program_ != nullptr; }
  /// `output` points at column 0 of the first of `rows`.
  void run(const Frame& frame, Interval rows, Interval columns, MutableRows output) const;

 private:
  const FusedProgram* program_ = nullptr;
  Nest nest_;
};

/// What follows a job's kernel, while that part of the result is in the cache: the task's epilogue, and then
/// the sums for its mean. Each row of the image has its own sum, so the mean does not depend on how the rows
/// were shared out.
class Epilogue {
 public:
  Epilogue() = default;
  Epilogue(const Task& task, const Operands& operands);

  explicit operator bool() const { return program_ || takes_sums(); }
  bool takes_sums() const { return mean_.has_value(); }
  /// `pixels` count through all the result's axes but the last. For a mean they must be whole rows of the
  /// image. `output` points at channel 0 of the first.
  void run(const Frame& frame, Interval pixels, Interval channels, MutableRows output) const;
  /// The same, for pixels that lie in the task's output.
  void run(const Frame& frame, Interval pixels, Interval channels) const;

  /// The bytes of the rows' sums, which the job finds after its outputs.
  std::size_t sums_size() const {
    return takes_sums() ? images_ * height_ * channels_ * mean_->partial_element() : 0;
  }
  /// For when every region is done.
  void finish(const Frame& frame) const;

 private:
  BoundProgram program_;
  std::optional<Reducer> mean_;
  Size channels_ = 0;
  Size pitch_ = 0;
  Size images_ = 0;
  Size height_ = 0;
  Size width_ = 0;
};

/// How a job's work can be divided. What a row or a slice is depends on the job: for a convolution they are a
/// row of the output and a panel of its channels.
struct Extent {
  Size images = 1;
  Size rows = 1;
  Size slices = 1;
};

struct Region {
  Size image;
  Interval rows;
  Interval slices;
};

struct Cost {
  /// A rough figure for the whole job.
  std::int64_t cycles = 0;
  /// The most rows that a region should have, for its data to stay in the cache.
  Size band_rows = std::numeric_limits<Size>::max();
  /// In bytes. Regions of other rows read the same weights again, and regions of other slices the same input.
  Size weight_size = 0;
  Size input_size = 0;
};

class ImageJob;

class Job {
 public:
  Job() = default;
  Job(const Task& task, const Operands& operands) : epilogue(task, operands) {}
  virtual ~Job() = default;

  virtual Extent extent() const = 0;
  virtual Cost cost() const = 0;
  /// What one thread needs, for regions of up to this many rows.
  virtual std::size_t scratch_size(Size /*rows*/) const { return 0; }
  virtual void run(const Frame& frame, const Region& region, std::byte* scratch) const = 0;
  /// The memory that all its threads share, which it finds after its outputs.
  virtual std::size_t shared_size() const { return epilogue.sums_size(); }
  /// For when every region is done.
  virtual void finish(const Frame& frame) const { epilogue.finish(frame); }
  virtual std::string kernel_name() const = 0;
  /// Null unless the job can be part of a chain.
  virtual ImageJob* as_image_job() { return nullptr; }

  Epilogue epilogue;
  /// For reports: the arithmetic as the model defines it, and the bytes moved if they are not the operands'
  /// sizes.
  std::int64_t operations = 0;
  bool is_integer = false;
  std::optional<std::int64_t> bytes_moved;
};

}  // namespace ulna::cpu
