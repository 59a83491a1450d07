#include "backends/cpu/steps/nest.h"

#include "core/arithmetic.h"
#include "core/thread_pool.h"

namespace ulna::cpu {

Nest::Nest(const Shape& shape, std::span<const PerAxis> strides) {
  loops_[0].strides.fill(1);
  std::size_t used = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    Loop loop{shape[axis]};
    bool continues = used > 0;
    for (std::size_t i = 0; i < strides.size(); ++i) {
      loop.strides[i] = strides[i][axis];
      continues = continues && loop.strides[i] == loops_[used - 1].strides[i] * loops_[used - 1].count;
    }
    if (continues) {
      loops_[used - 1].count *= loop.count;
    } else {
      loops_[used++] = loop;
    }
  }
}

Nest::Nest(Size count) {
  loops_[0].count = count;
  loops_[0].strides.fill(1);
}

bool Nest::try_make_rows_dense(std::size_t tensor) {
  auto* dense = std::ranges::find_if(loops_.begin() + 1, loops_.end(),
                                     [&](const Loop& loop) { return loop.strides[tensor] == 1; });
  if (dense == loops_.end()) return false;
  std::swap(loops_[1], *dense);
  return true;
}

void Nest::share(const Lowering& lowering, Size cycles_per_64) {
  for (const Loop& loop : std::span(loops_).subspan(2)) outer_ *= loop.count;
  threads_ = lowering.threads_for(outer_ * loops_[1].count * loops_[0].count / 64 * cycles_per_64);
  if (threads_ == 1) return;
  const Size pieces =
      outer_ % lowering.pieces_for(threads_) == 0 ? 1 : divide_up<Size>(Size{4} * threads_, outer_);
  row_pieces_ = std::min(pieces, loops_[1].count);
  column_pieces_ = std::min(pieces / row_pieces_, divide_up<Size>(loops_[0].count, 64));
}

void Nest::for_each_block(FunctionRef<void(const Offsets&, Size, Size)> visit) const {
  if (outer_ == 1 && threads_ == 1) return visit({}, loops_[1].count, loops_[0].count);
  parallel_for(outer_ * row_pieces_ * column_pieces_, threads_, [&](std::int64_t task, int) {
    // Pieces of a row start on a cache line, whatever the element's size.
    const Interval lines =
        Interval{0, divide_up<Size>(loops_[0].count, 64)}.piece(task % column_pieces_, column_pieces_);
    const Interval columns{lines.first * 64, std::min(lines.end * 64, loops_[0].count)};
    task /= column_pieces_;
    const Interval rows = Interval{0, loops_[1].count}.piece(task % row_pieces_, row_pieces_);
    task /= row_pieces_;
    Offsets offsets{};
    const auto advance = [&](const Loop& loop, Size index) {
      for (std::size_t i = 0; i < most_tensors; ++i) offsets[i] += index * loop.strides[i];
    };
    advance(loops_[0], columns.first);
    advance(loops_[1], rows.first);
    for (std::size_t depth = 2; task > 0; task /= loops_[depth++].count)
      advance(loops_[depth], task % loops_[depth].count);
    visit(offsets, rows.size(), columns.size());
  });
}

}  // namespace ulna::cpu
