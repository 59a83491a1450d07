#include "backends/cpu/layers/chain.h"

#include <cstring>

#include "backends/cpu/isa.h"
#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/thread_pool.h"

namespace ulna::cpu {
namespace {

constexpr std::size_t longest_chain = 8;
constexpr Size smallest_chained_image = Size{512} << 10;
// Each band of a lone layer reads all the weights again, which costs more than overflowing a small L2 cache.
constexpr Size band_size = Size{384} << 10;
constexpr Size streaming_band_size = Size{768} << 10;

// Shares of the L2 cache.
Size most_chained_weights() { return cache_size() * 5 / 16; }
Size chain_band_size() { return cache_size() * 7 / 16; }
Size cached_weights() { return cache_size() / 2; }

using Chain = std::span<const std::shared_ptr<Layer>>;
template <typename T>
using PerLayer = std::array<T, longest_chain>;

const std::byte* rows_from(const std::byte* image, Size row, Size row_size) {
  return image == nullptr ? nullptr : image + row * row_size;
}

/// The rows of each layer's output that these rows of the last one's need.
PerLayer<Interval> rows_needed(Chain chain, Interval rows) {
  PerLayer<Interval> needed;
  for (std::size_t i = chain.size(); i-- > 0;) {
    needed[i] = rows;
    rows = chain[i]->geometry.input_rows(rows);
  }
  return needed;
}

/// The same as counts, for a band away from the edges.
PerLayer<Size> most_rows_needed(Chain chain, Size rows) {
  PerLayer<Size> needed{};
  for (std::size_t i = chain.size(); i-- > 0;) {
    const ops::Slide& y = chain[i]->geometry.y;
    needed[i] = std::min<Size>(rows, y.output);
    rows = (needed[i] - 1) * y.stride + y.reach();
  }
  return needed;
}

/// For one image, if it is computed in so many strips, each of which repeats the rows that it shares.
Size cycles_of(Chain chain, Size strips) {
  const Interval all{0, chain.back()->geometry.y.output};
  Size cycles = 0;
  for (Size strip = 0; strip < strips; ++strip) {
    const PerLayer<Interval> needed = rows_needed(chain, all.piece(strip, strips));
    for (std::size_t i = 0; i < chain.size(); ++i)
      cycles += needed[i].size() * chain[i]->geometry.x.output * chain[i]->cycles();
  }
  return cycles;
}

Size strips_for(Chain chain, int pieces) { return divide_up<Size>(pieces, chain.front()->geometry.batch); }

class ChainRunner {
 public:
  ChainRunner(Layers layers, int threads, int pieces)
      : layers_(std::move(layers)), threads_(threads), strips_(strips_for(layers_, pieces)) {
    const Size rows = layers_.back()->geometry.y.output;
    while (band_rows_ < rows && lay_out_buffers(band_rows_ + 1) <= chain_band_size()) ++band_rows_;
    layer_scratch_ = lay_out_buffers(band_rows_);
  }

  std::size_t scratch_size() const {
    std::size_t most = 0;
    for (std::size_t i = 0; i < layers_.size(); ++i)
      most = std::max(most, layers_[i]->scratch_size(buffer_rows_[i]));
    return layer_scratch_ + most;
  }

  void operator()(const Frame& frame) const {
    const Geometry& last = layers_.back()->geometry;
    parallel_for(last.batch * strips_, threads_, [&](std::int64_t task, int thread) {
      const Interval strip = Interval{0, last.y.output}.piece(task % strips_, strips_);
      const Size bands = divide_up(strip.size(), band_rows_);
      PerLayer<Interval> held{};
      for (Size band = 0; band < bands; ++band)
        run_band(frame, task / strips_, strip.piece(band, bands), held, frame.scratch(thread));
    });
  }

 private:
  Size lay_out_buffers(Size band_rows) {
    buffer_rows_ = most_rows_needed(layers_, band_rows);
    Size size = 0;
    for (std::size_t i = 0; i + 1 < layers_.size(); ++i) {
      buffers_[i] = size;
      size += round_up<Size>(buffer_rows_[i] * layers_[i]->geometry.output_row_size(), memory_alignment);
    }
    return size;
  }

  /// `held` says which rows each buffer has from the band before. Those that are needed again stay where
  /// they are in a ring, and otherwise move to the buffer's top.
  void run_band(const Frame& frame, Size image, Interval rows, PerLayer<Interval>& held,
                std::byte* scratch) const {
    const PerLayer<Interval> needed = rows_needed(layers_, rows);
    const Geometry& first = layers_.front()->geometry;
    Band band{.input = frame.input(0) + image * first.y.input * first.input_row_size(),
              .scratch = scratch + layer_scratch_};
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Layer& layer = *layers_[i];
      const Size row_size = layer.geometry.output_row_size();
      const Size image_row = image * layer.geometry.y.output;
      const auto compute = [&](Interval fresh, std::byte* output) {
        band.rows = fresh;
        band.slices = {0, layer.slices()};
        band.output = output;
        band.residual = rows_from(frame.input(1 + i), image_row + fresh.first, row_size);
        layer.run(band);
      };
      if (i + 1 == layers_.size()) return compute(rows, frame.output() + (image_row + rows.first) * row_size);

      std::byte* buffer = scratch + buffers_[i];
      const Size kept = std::clamp<Size>(held[i].end - needed[i].first, 0, needed[i].size());
      const Interval fresh{needed[i].first + kept, needed[i].end};
      const Size ring_rows = layers_[i + 1]->reads_rings() ? buffer_rows_[i] : 0;
      if (ring_rows > 0) {
        const Size wrap = std::min(fresh.end, (fresh.first / ring_rows + 1) * ring_rows);
        compute({fresh.first, wrap}, buffer + fresh.first % ring_rows * row_size);
        compute({wrap, fresh.end}, buffer);
      } else {
        if (kept > 0)
          std::memmove(buffer, buffer + (needed[i].first - held[i].first) * row_size, kept * row_size);
        compute(fresh, buffer + kept * row_size);
      }
      held[i] = needed[i];
      band.input = buffer;
      band.first_input_row = ring_rows > 0 ? 0 : needed[i].first;
      band.ring_rows = ring_rows;
    }
  }

  Layers layers_;
  int threads_;
  Size strips_;
  Size band_rows_ = 1;
  PerLayer<Size> buffers_{};
  PerLayer<Size> buffer_rows_{};
  Size layer_scratch_ = 0;
};

class LayerRunner {
 public:
  LayerRunner(std::shared_ptr<Layer> layer, int threads, int pieces)
      : layer_(std::move(layer)), threads_(threads) {
    layer_->flatten();
    const Geometry& geometry = layer_->geometry;
    // Weights that do not fit in the cache are streamed once for each band, so then bands should be few.
    const Size input_row = geometry.y.stride * geometry.x.input * layer_->input_pixel_size_in_cache();
    const Size rows_in_cache = layer_->weight_size() > cached_weights()
                                   ? streaming_band_size / input_row
                                   : band_size / (input_row + geometry.output_row_size());
    bands_ = divide_up<Size>(geometry.y.output, std::max<Size>(rows_in_cache, 1));
    if (threads == 1) return;

    // Threads each read all of whichever is smaller, the weights or the input, and share the other.
    const Size input_size = geometry.batch * geometry.y.input * geometry.input_row_size();
    if (layer_->weight_size() > input_size) groups_ = std::min<Size>(layer_->slices(), pieces);
    const Size sharing = divide_up<Size>(pieces, groups_ * geometry.batch);
    bands_ = std::min<Size>(round_up(bands_, sharing), geometry.y.output);
    groups_ = std::clamp<Size>(divide_up<Size>(pieces, bands_ * geometry.batch), groups_, layer_->slices());
  }

  std::size_t scratch_size() const {
    return layer_->scratch_size(divide_up<Size>(layer_->geometry.y.output, bands_));
  }

  void operator()(const Frame& frame) const {
    const Geometry& geometry = layer_->geometry;
    const Size per_group = geometry.batch * bands_;
    const Interval all_rows{0, geometry.y.output};
    if (groups_ * per_group == 1) return run(frame, 0, all_rows, slices_, 0);
    parallel_for(groups_ * per_group, threads_, [&](std::int64_t task, int thread) {
      run(frame, task % per_group / bands_, all_rows.piece(task % bands_, bands_),
          slices_.piece(task / per_group, groups_), thread);
    });
  }

 private:
  void run(const Frame& frame, Size image, Interval rows, Interval slices, int thread) const {
    const Geometry& geometry = layer_->geometry;
    const Size row = image * geometry.y.output + rows.first;
    layer_->run({rows, slices, frame.input(0) + image * geometry.y.input * geometry.input_row_size(), 0,
                 frame.output() + row * geometry.output_row_size(),
                 rows_from(frame.input(1), row, geometry.output_row_size()), frame.scratch(thread)});
  }

  std::shared_ptr<Layer> layer_;
  Interval slices_{0, layer_->slices()};
  int threads_;
  Size bands_;
  /// Of slices.
  Size groups_ = 1;
};

template <typename Runner>
Step step_of(Runner runner, int threads) {
  const std::size_t scratch_size = runner.scratch_size();
  return {.run = std::move(runner), .scratch_size = scratch_size, .threads = threads};
}

}  // namespace

std::size_t chain_length(Chain layers, int pieces) {
  Size weights = layers.front()->weight_size();
  std::size_t length = 1;
  for (; length < std::min(layers.size(), longest_chain); ++length) {
    const Geometry& before = layers[length - 1]->geometry;
    const Geometry& next = layers[length]->geometry;
    // Two layers may see one tensor as different images.
    if (next.batch != before.batch || next.y.input != before.y.output ||
        next.input_row_size() != before.output_row_size())
      break;
    weights += layers[length]->weight_size();
    if (before.y.output * before.output_row_size() < smallest_chained_image ||
        weights > most_chained_weights())
      break;
    const Chain longer = layers.first(length + 1);
    const Size strips = strips_for(longer, pieces);
    if (next.y.output < 4 * strips || cycles_of(longer, strips) > cycles_of(longer, 1) * 11 / 10) break;
  }
  return length;
}

Step make_layer_step(Layers layers, const Lowering& lowering) {
  // Fetching weights takes time even where there is little to compute.
  const int threads = lowering.threads_for(layers.front()->geometry.batch * cycles_of(layers, 1) +
                                           layers.front()->weight_size() / 16);
  const int pieces = lowering.pieces_for(threads);
  if (layers.size() == 1) return step_of(LayerRunner(std::move(layers.front()), threads, pieces), threads);
  return step_of(ChainRunner(std::move(layers), threads, pieces), threads);
}

}  // namespace ulna::cpu
