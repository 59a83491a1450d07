// Softmax and layer norm.
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/reduce_row.h"

namespace ulna::cpu::ULNA_ISA {
namespace {

ULNA_INLINE F32 sum_row(Size columns, const auto& term) {
  return reduce_row(columns, 0, term, [](F32 a, F32 b) { return a + b; });
}

ULNA_INLINE void for_each_row(const RowArgs& args, const auto& visit) {
  for (Size row = 0; row < args.rows; ++row) {
    visit(at(args.input.data, row * args.input.stride), at(args.output.data, row * args.output.stride), row);
  }
}

/// `score(offset, part)` gives the row's scores, less a positive `factor`.
ULNA_INLINE void softmax_row(const RowArgs& args, Size row, char* output, float factor, const auto& score) {
  // A NaN may be lost here, but reaches the total.
  F32 greatest = reduce_row(args.columns, -infinity, score, [](F32 a, F32 b) { return at_least(a, b); });
  // A part that is masked throughout must add nothing to the other parts of its row.
  if (args.parts != nullptr) greatest = at_least(greatest, splat(-__FLT_MAX__));
  if (args.logarithm) {
    const auto shifted = [&](Size offset, auto part) { return (score(offset, part) - greatest) * factor; };
    const F32 log_total = log(
        sum_row(args.columns, [&](Size offset, auto part) { return exp2(shifted(offset, part) * log2_e); }));
    return for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      part.store(output + offset, shifted(offset, part) - log_total);
    });
  }
  const F32 total = sum_row(args.columns, [&](Size offset, auto part) {
    const F32 weight = exp2((score(offset, part) - greatest) * (factor * log2_e));
    part.store(output + offset, weight);
    return weight;
  });
  if (args.parts != nullptr)
    return store(args.parts + row,
                 SoftmaxPart{at_least(greatest * factor, splat(-__FLT_MAX__))[0], total[0]});
  const F32 inverse = 1.0F / total;
  for_each_vector(args.columns * 4, [&](Size offset, auto part) {
    part.store(output + offset, part.template load<F32>(output + offset) * inverse);
  });
}

ULNA_INLINE void zero_unless(const char* keep, const char* input, char* output, Size columns) {
  const auto visit = [&](Size first, Size count) {
    const Part floats(count * 4);
    const F32 scores = floats.load<F32>(input + first * 4);
    floats.store(output + first * 4, widen(keep + first, Part(count)) != 0 ? scores : F32{});
  };
  Size first = 0;
  for (; first + lanes <= columns; first += lanes) visit(first, lanes);
  if (first < columns) visit(first, columns - first);
}

[[gnu::flatten]] void softmax(const RowArgs& shared) {
  const RowArgs args = shared;
  for_each_row(args, [&](const char* input, char* output, Size row) {
    if (args.keep.data != nullptr) {
      zero_unless(at(args.keep.data, row * args.keep.stride), input, output, args.columns);
      input = output;
    }
    if (args.mask.data == nullptr && args.parameter > 0)
      return softmax_row(args, row, output, args.parameter, elements_of(input));
    softmax_row(args, row, output, 1, [&](Size offset, auto part) {
      const F32 scaled = part.template load<F32>(input + offset) * args.parameter;
      return args.mask.data == nullptr
                 ? scaled
                 : scaled + part.template load<F32>(at(args.mask.data, row * args.mask.stride + offset));
    });
  });
}

[[gnu::flatten]] void softmax_columns(const RowArgs& shared) {
  const RowArgs args = shared;
  for_each_vector(args.columns * 4, [&](Size offset, auto part) {
    const auto score = [&](const char* input) {
      return part.template load<F32>(input + offset) * args.parameter;
    };
    F32 greatest = splat(-infinity);
    for_each_row(args, [&](const char* input, char*, Size) { greatest = at_least(greatest, score(input)); });
    F32 total{};
    for_each_row(args, [&](const char* input, char* output, Size) {
      const F32 shifted = score(input) - greatest;
      const F32 weight = exp2(shifted * log2_e);
      part.store(output + offset, args.logarithm ? shifted : weight);
      total += weight;
    });
    const F32 last = args.logarithm ? log(total) : 1.0F / total;
    for_each_row(args, [&](const char*, char* output, Size) {
      const auto value = part.template load<F32>(output + offset);
      part.store(output + offset, args.logarithm ? value - last : value * last);
    });
  });
}

[[gnu::flatten]] void normalize(const RowArgs& shared) {
  const RowArgs args = shared;
  const auto count = static_cast<float>(args.columns);
  for_each_row(args, [&](const char* input, char* output, Size) {
    const F32 mean = args.subtract_mean ? sum_row(args.columns, elements_of(input)) / count : F32{};
    const auto deviation = [&](Size offset, auto part) {
      return part.template load<F32>(input + offset) - mean;
    };
    const F32 variance =
        sum_row(args.columns,
                [&](Size offset, auto part) { return deviation(offset, part) * deviation(offset, part); }) /
        count;
    const F32 inverse = 1.0F / square_root(variance + args.parameter);
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      F32 value = deviation(offset, part) * inverse;
      if (args.scale != nullptr) value *= part.template load<F32>(at(args.scale, offset));
      if (args.bias != nullptr) value += part.template load<F32>(at(args.bias, offset));
      part.store(output + offset, value);
    });
  });
}

}  // namespace

void install_norms(Kernels& kernels) {
  install<softmax>(kernels.softmax, "softmax f32");
  install<softmax_columns>(kernels.softmax_columns, "softmax f32");
  install<normalize>(kernels.normalize, "normalize f32");
}

}  // namespace ulna::cpu::ULNA_ISA
