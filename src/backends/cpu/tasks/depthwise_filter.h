// The packed filters and bias of a convolution of floats that is depthwise, or has narrow groups.
#pragma once

#include "backends/cpu/packing/packer.h"
#include "backends/cpu/packing/product.h"

namespace ulna::cpu {

class DepthwiseFilter {
 public:
  DepthwiseFilter(const Packer& packer, const Product& product);

  Size size() const { return vectors_ * filter_size_; }
  Size vectors() const { return vectors_; }

  /// The kernel's arguments for some channels, from a tap onwards. The caller adds the input and the output.
  DepthwiseArgs arguments(Interval channels, Size first_tap) const {
    return {.input_offset = channels.first / group_outputs_ * group_inputs_ * 4,
            .channels = channels.size(),
            .weights = filters_.get() + channels.first / lanes_ * filter_size_ +
                       first_tap * group_inputs_ * lanes_ * 4,
            .filter_size = filter_size_,
            .bias = bias_.get() + channels.first * 4,
            .real_range = range_,
            .group_inputs = group_inputs_,
            .group_outputs = group_outputs_};
  }

 private:
  Size lanes_;
  Size vectors_;
  /// The bytes of the filters for one vector of channels.
  Size filter_size_;
  Size group_inputs_;
  Size group_outputs_;
  FloatRange range_;
  PackedWeights bias_;
  PackedWeights filters_;
};

}  // namespace ulna::cpu
