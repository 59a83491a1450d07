// Loads, compiles and runs a model of the format ULNA_FUZZ_FORMAT. Anything but a result or an Error is a
// finding.
#include ULNA_FUZZ_HEADER

#include <random>

#include "core/elements.h"
#include "ulna/ulna.h"

namespace ulna {
namespace {

/// Far below the defaults, so that whatever is accepted is also quick.
void tighten_limits() {
  set_limit(Limit::tensor_bytes, 1 << 16);
  set_limit(Limit::total_bytes, 1 << 26);
  set_limit(Limit::nodes, 500);
}

Tensor input_for(TensorType type, std::minstd_rand& random) {
  if (!type.shape.has_rank()) type.shape = {2};
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    if (type.shape[axis] == any) type.shape[axis] = static_cast<std::int64_t>(random() % 4);
  }
  validate(type);
  const Tensor tensor(type);
  // Small numbers make valid indices and sizes, and reach further than wild ones.
  if (type.dtype != DType::boolean && random() % 8 == 0) {
    std::ranges::generate(tensor.mutable_bytes(), [&] { return static_cast<std::byte>(random()); });
  } else {
    Ints values(type.shape.elements());
    std::ranges::generate(values, [&] { return random() % (type.dtype == DType::boolean ? 2 : 3); });
    write(tensor, values);
  }
  return tensor;
}

void exercise(std::span<const std::byte> bytes) {
  std::minstd_rand random(
      std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  const Session session(load(bytes), {.backends = {random() % 4 == 0 ? "reference" : "cpu"}, .threads = 1});
  std::vector<Tensor> inputs;
  for (const Port& port : session.inputs()) inputs.push_back(input_for(port.type, random));
  // A model may loop for ever, and is within its rights. The second run meets the state that the first has
  // left.
  const RunOptions options{.should_stop = [steps = 0]() mutable { return ++steps > 200; }};
  session.run(inputs, options);
  session.run(inputs, options);
}

}  // namespace
}  // namespace ulna

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::span bytes = std::as_bytes(std::span(data, size));
  if (!ulna::ULNA_FUZZ_FORMAT::recognises(bytes)) return -1;
  ulna::tighten_limits();
  try {
    ulna::exercise(bytes);
  } catch (const ulna::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer.
  }
  return 0;
}
