// Convolution and matmul as a GEMM that reads its input in place.
#pragma once

#include "backends/cpu/packing/gemm.h"
#include "backends/cpu/tasks/image_job.h"

namespace ulna::cpu {

/// Why no GEMM computes a convolution or a matmul that sums `depth` products; empty if one does.
std::string refuse_product(const ir::Graph& graph, const ir::Node& node, Size depth, bool has_fed_weights);
/// The same for a convolution, which may be transposed.
std::string refuse_convolution(const ir::Graph& graph, const ir::Node& node);

/// A constant, or a placeholder of the shape at hand if the value is fed.
Tensor weights_for(const Context& context, ir::ValueId value);

/// The inputs of a product's task: x, and then the weights and the bias if they are fed.
std::vector<Port> product_ports(const Context& context, const Fusion& fusion, Layout x_layout);
inline FedOperands fed_operands(const Frame& frame) { return {frame.input(1), frame.input(2)}; }

/// The product of a convolution or a matmul, with its bias and its residual.
Product product_of(const Context& context, const Fusion& fusion, const WeightView& weights,
                   const ops::Bounds& bounds);

/// The bytes from one pixel of the task's residual to the next; 0 if it has none.
Size residual_pitch(const Task& task, const Operands& operands, Size element);

/// Chooses the scheme, and tells the user if it lacks the precision that was asked for.
const GemmScheme& choose_scheme(Context& context, const GemmProblem& problem);

/// Computes bands of an image. Both arguments must outlive it.
class ImageGemm {
 public:
  ImageGemm(const Geometry& geometry, const Gemm& gemm);

  /// How much of an input pixel must stay in the cache while the weights stream past.
  Size input_pixel_size_in_cache() const {
    return std::min(staged_ ? pitch_ : geometry_.input.size(), gemm_.block_row_size());
  }
  std::size_t scratch_size(Size rows) const;
  /// The residual starts at the band's first pixel.
  void compute(const Band& band, const FedOperands& fed, Rows residual = {}) const;

 private:
  Size row_size() const;
  void transfer(const std::byte* input, MutableRows target, Size rows, Size pixels) const;
  void stage(const Band& band, std::byte* target) const;

  const Geometry& geometry_;
  const Gemm& gemm_;
  /// Whether the microkernel reads a copy of each band, and the pitch of the pixels that it reads.
  bool staged_;
  Size pitch_;
  /// Where each segment starts. It is empty if there is only one.
  std::vector<Size> offsets_;
};

/// `gemm` must outlive the job.
std::unique_ptr<WindowJob> make_gemm_job(const Task& task, const Operands& operands, const Geometry& geometry,
                                         const Gemm& gemm);

}  // namespace ulna::cpu
