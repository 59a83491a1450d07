#include "backends/cpu/tasks/few_outputs.h"

#include "core/memory.h"

namespace ulna::cpu {

class FewOutputs::TapJob final : public ImageJob {
 public:
  TapJob(const FewOutputs& owner, const Operands& operands, const Geometry& sizes, const Gemm& gemm,
         bool stands_on_end)
      : ImageJob(owner.task_, operands, sizes),
        owner_(owner),
        gemm_(gemm),
        taps_(stands_on_end ? geometry.y : geometry.x),
        extra_rows_(stands_on_end ? taps_.reach() - 1 : 0),
        products_(geometry_of_products(stands_on_end)),
        image_gemm_(products_, gemm) {
    operations = 2 * owner.task_.weights.depth() * geometry.output_pixels() * geometry.output.channels;
  }

  std::string kernel_name() const override { return text("{} + sum of taps", gemm_.kernel_name()); }
  Size slices() const override { return 1; }
  Size weight_size() const override { return gemm_.weight_size(); }
  Size pixel_cycles() const override { return owner_.pixel_cycles(); }

 private:
  /// There is a pixel of products for each input that some tap falls on, padding included.
  Geometry geometry_of_products(bool stands_on_end) const {
    Geometry products = geometry;
    (stands_on_end ? products.y : products.x) = {
        .input = taps_.input, .output = taps_.output + taps_.reach() - 1, .before = taps_.before};
    products.output = {taps_.size * geometry.output.channels, 4, taps_.size * geometry.output.size()};
    return products;
  }

  Size products_size(Size rows) const {
    return round_up<Size>((rows + extra_rows_) * products_.output_row_size(), memory_alignment);
  }
  std::size_t kernel_scratch_size(Size rows) const override {
    return products_size(rows) + image_gemm_.scratch_size(rows + extra_rows_);
  }
  Interval channels_of(Interval) const override { return {0, geometry.output.channels}; }

  void compute(const Frame&, const Band& band) const override {
    const Size rows = band.rows.size();
    image_gemm_.compute(
        {{band.image, {band.rows.first, band.rows.end + extra_rows_}, {0, gemm_.panels().size()}},
         band.input,
         band.scratch,
         band.scratch + products_size(rows)},
        {});
    const Size rows_at_once = extra_rows_ > 0 ? rows : 1;
    for (Size row = 0; row < rows; row += rows_at_once) {
      float_pool(owner_.task_.kernels, Reduction::sum)(
          {.input = {band.scratch + row * products_.output_row_size(), products_.output.pitch},
           .output = {band.output + row * geometry.output_row_size(), geometry.output.pitch},
           .windows = rows_at_once * geometry.x.output,
           .channels = geometry.output.channels,
           .tap_rows = 1,
           .taps = taps_.size,
           .tap_stride = taps_.dilation * products_.output.pitch + geometry.output.size(),
           .multiplier = 1,
           .real_range = float_range(owner_.task_.product.bounds)});
    }
  }

  const FewOutputs& owner_;
  const Gemm& gemm_;
  ops::Slide taps_;
  Size extra_rows_;
  Geometry products_;
  ImageGemm image_gemm_;
};

bool FewOutputs::suits(const Context& context, const ir::Node& node, const WeightView& weights) {
  const auto& op = *node.op.as<ops::Conv>();
  const Size width = ops::Filter(op.layout, weights.tensor.shape()).window[-1];
  // Summing a tap costs as much as several products.
  constexpr Size least_depth = 8;
  return is_f32(context.graph.type(node.inputs[0])) && !is_fed(context.graph, node.inputs[1]) &&
         !is_fed(context.graph, node.input(2)) && weights.groups == 1 && width > 1 &&
         (op.window.strides.empty() || op.window.strides.back() == 1) &&
         2 * weights.outputs <= context.kernels().lanes && weights.depth() / width >= least_depth;
}

Size FewOutputs::pixel_cycles() const {
  const WeightView& weights = task_.weights;
  const Size vectors = divide_up<Size>(task_.x.size * weights.outputs, task_.kernels.lanes);
  return weights.depth() / task_.x.size * vectors / 2 + 2 * task_.x.size;
}

/// Only the first tap's columns have the bias.
Product FewOutputs::product_by_taps() const {
  const WeightView& weights = task_.weights;
  std::vector<Ints> rows(task_.x.size);
  for (Size row = 0; row < weights.depth(); ++row) rows[row / weights.inputs % task_.x.size].push_back(row);
  Product product = task_.product.select(rows, task_.y.size, {0, weights.outputs});
  product.bounds = {};
  if (product.bias) {
    std::vector<float> bias = read<float>(task_.product.bias);
    bias.resize(product.weights.outputs);
    product.bias = Tensor({product.weights.outputs}, bias);
  }
  return product;
}

std::unique_ptr<WindowJob> FewOutputs::reshape(const Operands& operands, const Geometry& geometry,
                                               bool stands_on_end) const {
  const Gemm& gemm = gemm_.get([&] { return Gemm({packer_, product_by_taps()}); });
  return std::make_unique<TapJob>(*this, operands, geometry, gemm, stands_on_end);
}

}  // namespace ulna::cpu
