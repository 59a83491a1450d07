#pragma once

#include <memory>
#include <optional>

#include "offer.h"
#include "offload.h"
#include "ulna/session.h"

namespace ulna::delegate {

/// Runs one partition, on LiteRT's own tensors.
class Kernel {
 public:
  Kernel(std::shared_ptr<Offer> offer, const litert::Partition& partition, Options options,
         std::optional<armnn::Offload> offload);

  /// Follows the inputs' present shapes, and gives the outputs theirs.
  void prepare();
  void invoke();

 private:
  litert::Tensor& tensor(int index) const { return offer_->context().tensors[index]; }
  void resize(int index, const Shape& shape) const;
  void compile(const std::vector<Shape>& shapes);

  std::shared_ptr<Offer> offer_;
  Options options_;
  /// Present if dynamic backends were loaded.
  std::optional<armnn::Offload> offload_;
  /// Its outputs end with the variable tensors, in which recurrent layers keep their state. They are inputs
  /// too, so LiteRT remains their owner and can reset them.
  Part part_;
  std::size_t result_count_ = 0;

  std::shared_ptr<const Session> session_;
  /// What the session takes: a dimension that has ever changed is open.
  std::vector<Shape> session_shapes_;
  std::vector<Shape> input_shapes_;
  std::vector<Port> output_ports_;
  /// Otherwise they depend on data.
  bool knows_output_shapes_ = false;

  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
};

}  // namespace ulna::delegate
