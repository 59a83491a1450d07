#include "backends/cpu/tasks/depthwise_filter.h"

#include "backends/cpu/packing/panels.h"
#include "core/arithmetic.h"

namespace ulna::cpu {

DepthwiseFilter::DepthwiseFilter(const Packer& packer, const Product& product)
    : lanes_(packer.kernels.lanes),
      vectors_(divide_up<Size>(product.weights.outputs, lanes_)),
      filter_size_(product.weights.depth() * lanes_ * 4),
      group_inputs_(product.weights.inputs),
      group_outputs_(product.weights.group_outputs()),
      range_(float_range(product.bounds)),
      bias_(pack_float_bias(packer, product.bias, Panels(packer.kernels, product.weights.outputs))) {
  const WeightView& weights = product.weights;
  const auto pack = [&](std::byte* packed) {
    for (Size first = 0; first < weights.outputs; first += lanes_, packed += filter_size_) {
      read_columns(packer.kernels, weights, WeightValues::real, first,
                   std::min(lanes_, weights.outputs - first), reinterpret_cast<float*>(packed), lanes_);
    }
  };
  filters_ = packer.store.get({&weights.tensor, 1}, text("float depthwise {}", weights.key()), size(), pack);
}

}  // namespace ulna::cpu
