#include "backends/cpu/steps/rows.h"

#include "core/thread_pool.h"

namespace ulna::cpu {

void add_shared_step(Lowering& lowering, const Fusion& fusion, std::string kernel,
                     std::vector<ir::ValueId> inputs, Size count, Size cycles,
                     std::function<void(const Frame&, Interval)> run) {
  const int threads = lowering.threads_for(cycles);
  const Size pieces = std::min<Size>(count, lowering.pieces_for(threads));
  lowering.add_step(lowering.describe(fusion, std::move(kernel)),
                    {std::move(inputs), {fusion.output()}, [=, run = std::move(run)](const Frame& frame) {
                       parallel_for(pieces, threads, [&](std::int64_t piece, int) {
                         run(frame, Interval{0, count}.piece(piece, pieces));
                       });
                     }});
}

void add_row_step(Lowering& lowering, const Fusion& fusion, const Kernel<RowArgs>& kernel,
                  std::vector<ir::ValueId> inputs, RowArgs args) {
  const Size result_size = lowering.shape(fusion.output()).elements() / args.rows * 4;
  inputs.resize(3, ir::none);
  add_shared_step(lowering, fusion, kernel.entry.name, std::move(inputs), args.rows,
                  args.rows * (args.columns / 2 + 30), [=, &kernel](const Frame& frame, Interval rows) {
                    RowArgs piece = args;
                    piece.input = {frame.input(0) + rows.first * args.columns * 4, args.columns * 4};
                    piece.output = {frame.output() + rows.first * result_size, result_size};
                    piece.rows = rows.size();
                    piece.scale = frame.input(1);
                    piece.bias = frame.input(2);
                    kernel(piece);
                  });
}

}  // namespace ulna::cpu
