#include "backends/cpu/packing/narrow_source.h"

#include "backends/cpu/packing/stored_types.h"
#include "backends/cpu/packing/weight_reader.h"
#include "core/arithmetic.h"

namespace ulna::cpu {
namespace {

Narrow format_of_codes(Size bits) {
  return bits == 2 ? Narrow::codes2 : bits == 4 ? Narrow::codes4 : Narrow::codes8;
}

/// Its rows are already words of codes in the panels' order, so they are only transposed.
class BlockedSource final : public NarrowSource {
 public:
  BlockedSource(const Kernels& kernels, const ops::BlockedMatrix& matrix)
      : kernels_(kernels), matrix_(matrix) {
    format = format_of_codes(matrix.format.bits);
    depth = matrix.format.depth;
    columns = matrix.rows();
    block_depth = matrix.format.block_size;
    tensors = {matrix.codes, matrix.scales, matrix.zero_points};
    key = text("blocks {} {} {}", matrix.format.bits, block_depth, depth);
  }

  void read_rows(Size first, Size count, MutableRows rows) const override {
    const Size size = divide_up<Size>(depth * matrix_.format.bits, 8);
    const Size words = divide_up<Size>(size, 4);
    const Size pitch = matrix_.codes.shape()[1];
    std::vector<std::uint32_t> whole_words(count * words);
    kernels_.copy({{matrix_.codes.bytes().data() + first * pitch, pitch},
                   {whole_words.data(), words * 4},
                   count,
                   size});
    kernels_.transpose_words({{whole_words.data(), words * 4}, rows, count, words});
  }

  void read_parameters(Size column, std::span<float> scales, std::span<float> zero_points) const override {
    matrix_.read_scales(column, scales);
    matrix_.read_zero_points(column, zero_points);
  }

 private:
  const Kernels& kernels_;
  const ops::BlockedMatrix& matrix_;
};

class ViewSource final : public NarrowSource {
 public:
  ViewSource(const Kernels& kernels, const WeightView& matrix, Narrow own_format)
      : kernels_(kernels), matrix_(matrix), scale_index_(matrix.tensor.type()) {
    format = own_format;
    depth = matrix.depth();
    columns = matrix.outputs;
    const Size block_size = matrix.tensor.quantization().block_size();
    block_depth = block_size > 0 ? block_size : depth;
    tensors = {matrix.tensor};
    key = matrix.key();
  }

  void read_rows(Size first, Size count, MutableRows rows) const override {
    const int bits = narrow_bits[static_cast<int>(format)];
    std::vector<float> values(depth * count);
    read_columns(kernels_, matrix_, bits == 16 ? WeightValues::real : WeightValues::signed_bytes, first,
                 count, values.data(), count);
    if (bits == 16) {
      return (format == Narrow::f16 ? kernels_.narrow_to_f16 : kernels_.narrow_to_bf16)(
          {{values.data(), count * 4}, rows, depth, count});
    }
    const std::int32_t offset = matrix_.tensor.dtype() == DType::u4 ? 0 : 1 << (bits - 1);
    for (Size k = 0; k < depth; ++k) {
      auto* words = static_cast<std::uint32_t*>(rows.data) + k * bits / 32 * (rows.stride / 4);
      for (Size i = 0; i < count; ++i)
        words[i] |= static_cast<std::uint32_t>(static_cast<std::int32_t>(values[k * count + i]) + offset)
                    << k * bits % 32;
    }
  }

  void read_parameters(Size column, std::span<float> scales, std::span<float> zero_points) const override {
    const Tensor& tensor = matrix_.tensor;
    const double lowest = lowest_of(tensor.dtype());
    for (Size block = 0; block < std::ssize(scales); ++block) {
      const Size index =
          scale_index_(column * matrix_.output_stride + block * block_depth * matrix_.input_stride);
      scales[block] = tensor.quantization().scales()[index];
      zero_points[block] = static_cast<float>(tensor.quantization().zero_points()[index] - lowest);
    }
  }

 private:
  const Kernels& kernels_;
  const WeightView& matrix_;
  ScaleIndex scale_index_;
};

}  // namespace

std::optional<Narrow> narrow_format_of(const WeightView& matrix) {
  const Tensor& tensor = matrix.tensor;
  if (tensor.dtype() == DType::f16) return Narrow::f16;
  if (tensor.dtype() == DType::bf16) return Narrow::bf16;
  const Quantization& quantization = tensor.quantization();
  if (!quantization || bits_of(tensor.dtype()) > 8) return std::nullopt;
  const AxisSplit split = split_at(tensor.shape(), quantization.axis());
  const bool has_blocks_in_columns = quantization.block_size() > 0 && split.extent == matrix.depth() &&
                                     split.inner == matrix.input_stride &&
                                     suits_panels(quantization.block_size(), matrix.depth());
  if (!has_blocks_in_columns && !has_scale_for_each_column(matrix)) return std::nullopt;
  return format_of_codes(bits_of(tensor.dtype()));
}

bool holds(const Kernels& kernels, Real type, std::span<const float> values) {
  if (type != Real::f16) {
    std::uint32_t low_bits = 0;
    for (const float value : values) low_bits |= std::bit_cast<std::uint32_t>(value) & 0xffff;
    return type == Real::f32 || low_bits == 0;
  }
  std::vector<std::uint16_t> halves(values.size());
  std::vector<float> again(values.size());
  kernels.narrow_to_f16({{values.data(), 0}, {halves.data(), 0}, 1, std::ssize(values)});
  kernels.widen_f16({{halves.data(), 0}, {again.data(), 0}, 1, std::ssize(values)});
  return std::memcmp(values.data(), again.data(), values.size_bytes()) == 0;
}

std::optional<Narrow> exact_halves_of(const Packer& packer, const Tensor& matrix) {
  const auto all_fit = [&](Real type) {
    std::array<float, 4096> run;
    for (std::span rest = matrix.bytes(); !rest.empty();) {
      const std::size_t size = std::min(rest.size(), sizeof run);
      std::memcpy(run.data(), rest.data(), size);
      if (!holds(packer.kernels, type, std::span(run).first(size / sizeof(float)))) return false;
      rest = rest.subspan(size);
    }
    return true;
  };
  const auto judge = [&](std::byte* verdict) {
    store(verdict, 0, all_fit(Real::bf16) ? Narrow::bf16 : all_fit(Real::f16) ? Narrow::f16 : Narrow::count);
  };
  const auto verdict =
      load<Narrow>(packer.store.get({&matrix, 1}, "exact halves", sizeof(Narrow), judge).get());
  return verdict == Narrow::count ? std::nullopt : std::optional(verdict);
}

std::unique_ptr<NarrowSource> narrow_source(const Kernels& kernels, const WeightView& matrix, Narrow format) {
  return std::make_unique<ViewSource>(kernels, matrix, format);
}

std::unique_ptr<NarrowSource> narrow_source(const Kernels& kernels, const ops::BlockedMatrix& matrix) {
  return std::make_unique<BlockedSource>(kernels, matrix);
}

}  // namespace ulna::cpu
