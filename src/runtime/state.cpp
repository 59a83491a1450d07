#include "runtime/state.h"

#include "graph/internals.h"
#include "ops/write_cache.h"
#include "runtime/transfer.h"

namespace ulna::runtime {

State::State(const Model& model)
    : model_(model),
      memory_(model.environment.memory()),
      arguments_(model.inputs.size() + slots().size()),
      results_(model.outputs.size() + slots().size() +
               2 * std::ranges::count(slots(), true, &passes::StateSlot::is_cache)),
      caches_(slots().size()),
      is_padded_(slots().size()),
      paddings_(model.state.padded.size()) {
  for (const passes::PaddedInput& each : model.state.padded) {
    if (each.input >= model.inputs.size()) is_padded_[each.input - model.inputs.size()] = true;
  }
  if (!paddings_.empty()) arguments_.emplace_back(TensorType{DType::i64, {std::ssize(paddings_)}});
  reset();
}

void State::reset() {
  // By way of the results, so that a failure changes nothing.
  std::ranges::fill(results_, Tensor());
  for (std::size_t slot = 0; slot < slots().size(); ++slot) {
    if (const Tensor& first = slots()[slot].first) result(slot) = filled(memory_.tensor(first.type()), first);
  }
  for (std::size_t slot = 0; slot < slots().size(); ++slot) argument(slot) = std::exchange(result(slot), {});
  std::ranges::fill(caches_, std::nullopt);
  has_run_ = false;
}

void State::start(std::size_t slot, ir::Tensors inputs) {
  TensorType type = slots()[slot].type;
  type.shape = passes::first_shape(slots()[slot].first_sizes, inputs);
  if (slots()[slot].is_cache) {
    // Stages pass their tensors through the host, and a memory limit counts only what is there.
    const bool may_leave_host = !model_.program->has_stages() && !memory_.is_managed();
    caches_[slot].emplace(type, memory_,
                          may_leave_host ? model_.environment.backends().front().get() : nullptr);
  } else {
    argument(slot) = memory_.tensor(type);
    std::ranges::fill(argument(slot).mutable_bytes(), std::byte{0});
  }
}

void State::check_batch(std::size_t slot, ir::Tensors inputs) const {
  const std::vector<passes::FirstSize>& sizes = slots()[slot].first_sizes;
  const Shape wanted = passes::first_shape(sizes, inputs);
  const Shape held = caches_[slot].value().type_of(0).shape;
  for (int axis = 1; axis < held.rank(); ++axis) {
    if (wanted[axis] == held[axis]) continue;
    fail(ErrorKind::invalid_argument,
         "{} was begun with {} where axis {} of input '{}' is now {}; reset the state first",
         slots()[slot].name, held[axis], sizes[axis].number, model_.inputs[sizes[axis].input.value()].name,
         wanted[axis]);
  }
}

Error State::explain(const Error& error) const {
  const auto has_a_guess = [](const passes::StateSlot& slot) {
    return std::ranges::any_of(slot.first_sizes, &passes::FirstSize::is_guess);
  };
  const auto guessed = std::ranges::find_if(slots(), has_a_guess);
  if (has_run_ || guessed == slots().end() || error.kind() != ErrorKind::invalid_argument) return error;
  return {error.kind(), text("{}; the open dimension of {} was taken to be the first of the first input",
                             error.what(), guessed->name)};
}

void State::bind_cache(std::size_t slot) {
  KvCache& cache = caches_[slot].value();
  const std::int64_t rows = is_padded_[slot] ? room_for(cache.length(), memory_) : cache.length();
  cache.reserve(rows, cache.length());
  argument(slot) = cache.rows(0, rows);
}

Tensor State::padded(std::size_t index, const Tensor& input) {
  const int axis = model_.state.padded[index].axis;
  TensorType type = input.type();
  type.shape[axis] = room_for(type.shape[axis], memory_);
  Tensor& copy = paddings_[index];
  if (!copy || copy.type() != type) copy = memory_.tensor(type);
  const Tensor readable = on_host(input);
  const auto [lines, extent, inner] = split_at(input.shape(), axis);
  const std::size_t used = extent * inner * size_of(type.dtype);
  const std::size_t whole = type.shape[axis] * inner * size_of(type.dtype);
  for (std::int64_t line = 0; line < lines; ++line) {
    const std::span target = copy.mutable_bytes().subspan(line * whole, whole);
    std::fill(std::copy_n(readable.bytes().data() + line * used, used, target.begin()), target.end(),
              std::byte{0});
  }
  return copy;
}

ir::Tensors State::bind(ir::Tensors inputs) {
  std::ranges::copy(inputs, arguments_.begin());
  for (std::size_t slot = 0; slot < slots().size(); ++slot) {
    if (!has_run_ && !slots()[slot].first) start(slot, inputs);
    if (!slots()[slot].is_cache) continue;
    check_batch(slot, inputs);
    bind_cache(slot);
  }
  for (std::size_t i = 0; i < paddings_.size(); ++i) {
    const auto [input, axis] = model_.state.padded[i];
    const bool is_visible = input < inputs.size();
    arguments_.back().mutable_values<std::int64_t>()[i] =
        is_visible ? inputs[input].shape()[axis] : caches_[input - inputs.size()].value().length();
    if (is_visible) arguments_[input] = padded(i, inputs[input]);
  }
  return arguments_;
}

void State::make_result(std::size_t hidden, const TensorType& type) {
  if (hidden >= slots().size() || !slots()[hidden].is_cache) {
    if (!result(hidden) || result(hidden).type() != type) result(hidden) = memory_.tensor(type);
    return;
  }
  KvCache& cache = caches_[hidden].value();
  const std::int64_t count = type.shape[0];
  require_argument(type == cache.type_of(count), "{}: the rows {} do not suit the cache {}",
                   slots()[hidden].name, type.shape, cache.type_of(cache.length()).shape);
  cache.reserve(cache.length() + count, cache.length());
  result(hidden) = cache.rows(cache.length(), count);
  bind_cache(hidden);
}

std::span<Tensor> State::prepare_for(const Plan& plan) {
  for (std::size_t hidden = 0, output = model_.outputs.size(); output < results_.size(); ++hidden, ++output) {
    const bool is_passed_on = hidden < slots().size() && !slots()[hidden].is_cache &&
                              plan.passed_input(output) == model_.inputs.size() + hidden;
    if (is_passed_on) {
      result(hidden) = {};
    } else {
      make_result(hidden, plan.output_types()[output]);
    }
  }
  return results_;
}

void State::adopt(ir::Tensors hidden) {
  const auto is_argument = [&](std::size_t i) {
    return i < slots().size() && !slots()[i].is_cache && hidden[i].type() == argument(i).type() &&
           hidden[i].bytes().data() == argument(i).bytes().data();
  };
  // A result may be a view of a cache, which moves as it grows.
  std::vector<Tensor> owned(hidden.begin(), hidden.end());
  for (Tensor& tensor : owned)
    tensor = tensor.owner() ? tensor : Tensor::copy_of(tensor.type(), tensor.bytes());
  for (std::size_t i = 0; i < hidden.size(); ++i) {
    if (is_argument(i)) {
      result(i) = {};
    } else {
      make_result(i, owned[i].type());
      filled(result(i), owned[i]);
    }
  }
}

bool State::is_kept(std::size_t slot) {
  return !result(slot) || (slots()[slot].is_made_once && result(slot).shape().elements() == 0);
}

void State::check_replacement(std::size_t slot) {
  const passes::StateSlot& own = slots()[slot];
  const Shape& from = argument(slot).shape();
  const Shape& to = result(slot).shape();
  require_argument(may_equal(to, own.type.shape), "{} cannot change from {} to {}", own.name, from, to);
  for (int axis = 0; axis < std::ssize(own.first_sizes); ++axis) {
    require_argument(!own.first_sizes[axis].is_guess || from[axis] == to[axis],
                     "{} changes from {} to {}, so its first shape is not known; feed it as an input",
                     own.name, from, to);
  }
}

State::Update State::update_of(std::size_t slot, std::size_t cache) {
  return {result(slot).shape()[0], result(slots().size() + 2 * cache).values<std::int64_t>(),
          result(slots().size() + 2 * cache + 1).values<std::int64_t>().front()};
}

void State::commit() {
  for (std::size_t slot = 0, index = 0; slot < slots().size(); ++slot) {
    if (!slots()[slot].is_cache) {
      if (!is_kept(slot)) check_replacement(slot);
      continue;
    }
    KvCache& cache = caches_[slot].value();
    const auto [count, starts, length] = update_of(slot, index++);
    try {
      require_argument(may_equal(length, slots()[slot].type.shape[0]), "its length cannot change to {}",
                       length);
      require_argument(starts.size() == 1 || std::ssize(starts) == result(slot).shape()[1],
                       "{} positions do not suit its batch", starts.size());
      for (const std::int64_t start : starts)
        ops::WriteCache::check_start(start, count, cache.length(), length);
    } catch (const Error& error) {
      throw in_context(slots()[slot].name, error);
    }
    cache.reserve(length, cache.length() + count);
  }
  for (std::size_t slot = 0, index = 0; slot < slots().size(); ++slot) {
    if (slots()[slot].is_cache) {
      const auto [count, starts, length] = update_of(slot, index++);
      caches_[slot].value().commit(count, starts, length);
    } else if (!is_kept(slot)) {
      std::swap(argument(slot), result(slot));
    }
  }
  has_run_ = true;
}

void State::release() noexcept {
  std::fill_n(arguments_.begin(), model_.inputs.size(), Tensor());
  std::fill_n(results_.begin(), model_.outputs.size(), Tensor());
}

}  // namespace ulna::runtime
