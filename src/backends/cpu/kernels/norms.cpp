// Softmax, layer norm, and the statistics of other norms.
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

ULNA_INLINE char* output_row(const RowArgs& args, Size row) {
  return at(args.output.data, row * args.output.stride);
}

/// `scores_of(row)(offset, part)` gives a row's scores, less a positive `factor`.
ULNA_INLINE void softmax_block(const RowArgs& args, Size first, Size count, float factor,
                               const auto& scores_of) {
  float greatest[lanes];
  float totals[lanes];
  for (Size i = 0; i < count; ++i) {
    // A NaN may be lost here, but reaches the total. A part that is masked throughout must add nothing to the
    // other parts of its row.
    const F32 found = reduce_row(args.columns, -infinity, scores_of(first + i),
                                 [](F32 a, F32 b) { return at_least(a, b); });
    greatest[i] = at_least(found, splat(args.parts != nullptr ? -__FLT_MAX__ : -infinity))[0];
  }
  for (Size i = 0; i < count; ++i) {
    const auto score = scores_of(first + i);
    char* output = output_row(args, first + i);
    const F32 shift = splat(greatest[i]);
    totals[i] = sum_row(args.columns, [&](Size offset, auto part) {
      const F32 shifted = score(offset, part) - shift;
      const F32 weight = exp2(shifted * (factor * log2_e));
      part.store(output + offset, args.logarithm ? shifted * factor : weight);
      return weight;
    })[0];
  }
  for (Size i = 0; i < count; ++i) {
    if (args.parts != nullptr) {
      args.parts[first + i] = {at_least(splat(greatest[i] * factor), splat(-__FLT_MAX__))[0], totals[i]};
      continue;
    }
    char* output = output_row(args, first + i);
    const F32 last = args.logarithm ? log(splat(totals[i])) : splat(1.0F / totals[i]);
    for_each_vector(args.columns * 4, [&](Size offset, auto part) {
      const auto value = part.template load<F32>(output + offset);
      part.store(output + offset, args.logarithm ? value - last : value * last);
    });
  }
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
  const bool has_keep = args.keep.data != nullptr;
  const Rows scores = has_keep ? Rows{args.output.data, args.output.stride} : args.input;
  for_each_row_block(args, [&](Size first, Size count) {
    for (Size row = first; has_keep && row < first + count; ++row)
      zero_unless(at(args.keep.data, row * args.keep.stride), at(args.input.data, row * args.input.stride),
                  output_row(args, row), args.columns);
    if (args.mask.data == nullptr && args.parameter > 0)
      return softmax_block(args, first, count, args.parameter,
                           [&](Size row) { return elements_of(at(scores.data, row * scores.stride)); });
    softmax_block(args, first, count, 1, [&](Size row) {
      return [&args, input = at(scores.data, row * scores.stride), mask = row * args.mask.stride](Size offset,
                                                                                                  auto part) {
        const F32 scaled = part.template load<F32>(input + offset) * args.parameter;
        return args.mask.data == nullptr
                   ? scaled
                   : scaled + part.template load<F32>(at(args.mask.data, mask + offset));
      };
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
  const auto columns = static_cast<float>(args.columns);
  for_each_row_block(args, [&](Size first, Size count) {
    float means[lanes] = {};
    float factors[lanes] = {};
    const auto input = [&](Size i) { return at(args.input.data, (first + i) * args.input.stride); };
    const auto deviations = [&](Size i) {
      return [row = input(i), mean = splat(means[i])](Size offset, auto part) {
        return part.template load<F32>(row + offset) - mean;
      };
    };
    for (Size i = 0; args.subtract_mean && i < count; ++i)
      means[i] = sum_row(args.columns, elements_of(input(i)))[0] / columns;
    for (Size i = 0; i < count; ++i) {
      factors[i] = sum_row(args.columns, [deviation = deviations(i)](Size offset, auto part) {
        return deviation(offset, part) * deviation(offset, part);
      })[0];
    }
    store(factors, 1.0F / square_root(load<F32>(factors) / columns + args.parameter));
    for (Size i = 0; i < count; ++i) {
      const auto deviation = deviations(i);
      const F32 factor = splat(factors[i]);
      char* output = output_row(args, first + i);
      for_each_vector(args.columns * 4, [&](Size offset, auto part) {
        F32 value = deviation(offset, part) * factor;
        if (args.scale != nullptr) value *= part.template load<F32>(at(args.scale, offset));
        if (args.bias != nullptr) value += part.template load<F32>(at(args.bias, offset));
        part.store(output + offset, value);
      });
    }
  });
}

[[gnu::flatten]] void moments(const MomentsArgs& shared) {
  const MomentsArgs args = shared;
  for_each_vector(args.columns * 4, [&](Size offset, auto part) {
    const auto sum_down = [&](const auto& term) {
      const auto term_at = [&](Size row) {
        return term(part.template load<F32>(at(args.input.data, row * args.input.stride + offset)));
      };
      F32 total{};
      Size row = 0;
      for (; row + 4 <= args.rows; row += 4)
        total += (term_at(row) + term_at(row + 1)) + (term_at(row + 2) + term_at(row + 3));
      for (; row < args.rows; ++row) total += term_at(row);
      return total;
    };
    // Measuring from the first row keeps a large mean from swamping the sums.
    const auto origin = part.template load<F32>(at(args.input.data, offset));
    const F32 mean = origin + sum_down([&](F32 x) { return x - origin; }) / static_cast<float>(args.rows);
    part.store(at(args.means, offset), mean);
    part.store(at(args.squares, offset), sum_down([&](F32 x) { return (x - mean) * (x - mean); }));
  });
}

}  // namespace

void install_norms(Kernels& kernels) {
  install<softmax>(kernels.softmax, "softmax f32");
  install<softmax_columns>(kernels.softmax_columns, "softmax f32");
  install<normalize>(kernels.normalize, "normalize f32");
  install<moments>(kernels.moments, "moments f32");
}

}  // namespace ulna::cpu::ULNA_ISA
