// How a session holds a model's state, and the graph that goes with that.
//
// A graph never writes its inputs, and most state is simply replaced by an output. That would copy a whole KV
// cache for each token. So for a cache the graph gives only the new rows and their place, and the session
// puts them there once the run has succeeded. The axis of the rows comes first in the session's memory, so
// that the rows in use are a dense tensor, and so are the new ones behind them.
#pragma once

#include "passes/state_ports.h"

namespace ulna::passes {

/// A dimension of a state before the first run.
struct FirstSize {
  /// It is that of this axis of a visible input, or without one just `number`.
  std::optional<std::size_t> input;
  std::int64_t number;
  /// Nothing but its being open says that this is the batch, so a run must leave it as it is.
  bool is_guess = false;
};

Shape first_shape(std::span<const FirstSize> sizes, ir::Tensors visible_inputs);

struct StateSlot {
  /// For messages.
  std::string name;
  /// As the graph takes it.
  TensorType type;
  /// The first value. If it is absent, that is zeros of `first_sizes`.
  Tensor first;
  std::vector<FirstSize> first_sizes = {};
  bool is_cache = false;
  /// An empty output then says that the state stays as it is.
  bool is_made_once = false;
};

/// The graph may be given this input with more along `axis` than is in use: zeros, or for a cache anything.
/// Shapes then stay the same from token to token, and one plan serves them all.
struct PaddedInput {
  std::size_t input;
  int axis;
};

struct StateLayout {
  std::vector<StateSlot> slots;
  std::vector<PaddedInput> padded;
};

/// `graph` is `source` optimized, and its state is described by the result. Afterwards it takes the visible
/// inputs, then the state, and then, if any input is padded, an i64 list of how much of each is in use. It
/// gives the other outputs, then each state or the new rows of each cache, and then two i64 lists for each
/// cache: where the rows go, for the whole batch or for each sequence, and the cache's new length.
StateLayout lay_out_state(ir::Graph& graph, const ir::Graph& source, const ir::DimensionNames& names);

// The steps of that, each of which has a file of its own.

/// A state whose output is its input with rows added or replaced along `axis`.
struct Cache : StatePorts {
  int axis;
};

/// The axis, if the state is a cache.
std::optional<int> cache_axis(const ir::Graph& graph, StatePorts ports);
/// The graph with three more outputs for each cache: the new rows, where they go, and the new length.
ir::Graph with_cache_updates(const ir::Graph& graph, std::span<const Cache> caches);

/// Pads the caches that grow, and the inputs that only count their rows, if no shape depends on their
/// lengths.
std::vector<PaddedInput> pad_inputs(ir::Graph& graph, std::span<const Cache> caches,
                                    std::size_t visible_inputs);

/// `graph` is as the file has it, since a cache that is spelled out no longer shows that it grows.
std::vector<FirstSize> first_sizes(const ir::Graph& graph, StatePorts ports, const ir::DimensionNames& names);

}  // namespace ulna::passes
