#include <cstring>

#include "abi/views.h"
#include "core/error.h"
#include "ulna/c.h"
#include "ulna/ulna.h"

struct ulna_session {
  ulna::Session session;
};

struct ulna_outputs {
  std::vector<ulna::Tensor> tensors;
  std::vector<ulna_tensor> views;
};

namespace ulna {
namespace {

static_assert(ULNA_CANCELLED == static_cast<int>(ErrorKind::cancelled) + 1 &&
              ULNA_PRECISION_BF16 == static_cast<int>(Precision::bf16));

// Not a string, so that noting an error cannot fail.
thread_local std::array<char, 4096> last_error{};

ulna_status failure(ErrorKind kind, std::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return static_cast<ulna_status>(static_cast<int>(kind) + 1);
}

ulna_status guarded(FunctionRef<void()> action) noexcept {
  try {
    action();
    return ULNA_OK;
  } catch (const Error& error) {
    return failure(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return failure(ErrorKind::limit, "out of memory");
  } catch (const std::exception& error) {
    return failure(ErrorKind::device, error.what());
  }
}

template <typename T>
T& given(T* pointer, std::string_view name) {
  require_argument(pointer != nullptr, "'{}' is null", name);
  return *pointer;
}

Options options_of(const ulna_options* given_options) {
  if (given_options == nullptr) return {};
  // A program that was built before a field was added leaves it at its default.
  const std::size_t size = given_options->size;
  require_argument(size == sizeof(ulna_options) || size == offsetof(ulna_options, automatic_state),
                   "the options' size is {}; set it to sizeof(ulna_options)", size);
  ulna_options whole{};
  const auto* options = static_cast<const ulna_options*>(std::memcpy(&whole, given_options, size));
  const auto precision = std::bit_cast<std::uint32_t>(options->precision);
  require_argument(precision <= ULNA_PRECISION_BF16, "{} is not a precision", precision);
  Options result{.threads = options->threads,
                 .precision = static_cast<Precision>(precision),
                 .strict = options->strict != 0,
                 .memory_limit = options->memory_limit};
  if (options->backends != nullptr) {
    const std::string_view list = options->backends;
    result.backends.clear();
    for (const auto part : list | std::views::split(',')) {
      std::string& name = result.backends.emplace_back(part.begin(), part.end());
      std::erase(name, ' ');
    }
  }
  for (const char* const* path = options->plugins; path != nullptr && *path != nullptr; ++path)
    result.plugins.emplace_back(*path);
  result.state.automatic = options->automatic_state != 0;
  for (const char* const* pair = options->state; pair != nullptr && pair[0] != nullptr; pair += 2) {
    require_argument(pair[1] != nullptr, "the state's input '{}' has no output", pair[0]);
    require_argument(result.state.pairs.emplace(pair[0], pair[1]).second, "the input '{}' is in two pairs",
                     pair[0]);
  }
  return result;
}

void open(const auto& model, const ulna_options* options, ulna_session** session) {
  given(session, "session") = nullptr;
  const Options own = options_of(options);
  *session = new ulna_session{Session(load(model, {.plugins = own.plugins}), own)};
}

void describe(std::span<const Port> ports, std::size_t index, const char** name, ulna_tensor* type) {
  require_argument(index < ports.size(), "there is no index {} among {}", index, ports.size());
  if (name != nullptr) *name = ports[index].name.c_str();
  if (type != nullptr) *type = abi::view_of(ports[index].type);
}

std::vector<Tensor> borrow(const ulna_tensor* tensors, std::size_t count) {
  std::vector<Tensor> borrowed;
  borrowed.reserve(count);
  for (std::size_t i = 0; i < count; ++i)
    borrowed.push_back(Tensor::borrow(abi::type_of((&given(tensors, "tensors"))[i]), tensors[i].data));
  return borrowed;
}

}  // namespace
}  // namespace ulna

using ulna::given;
using ulna::guarded;

const char* ulna_version() { return ulna::version().data(); }
const char* ulna_last_error() { return ulna::last_error.data(); }

ulna_status ulna_load(const char* path, const ulna_options* options, ulna_session** session) {
  return guarded([&] { ulna::open(std::filesystem::path(&given(path, "path")), options, session); });
}

ulna_status ulna_load_bytes(const void* bytes, size_t size, const ulna_options* options,
                            ulna_session** session) {
  return guarded([&] {
    ulna::open(std::span(&given(static_cast<const std::byte*>(bytes), "bytes"), size), options, session);
  });
}

void ulna_free(ulna_session* session) { delete session; }

size_t ulna_input_count(const ulna_session* session) {
  return session == nullptr ? 0 : session->session.inputs().size();
}
size_t ulna_output_count(const ulna_session* session) {
  return session == nullptr ? 0 : session->session.outputs().size();
}

ulna_status ulna_describe_input(const ulna_session* session, size_t index, const char** name,
                                ulna_tensor* type) {
  return guarded([&] { ulna::describe(given(session, "session").session.inputs(), index, name, type); });
}

ulna_status ulna_describe_output(const ulna_session* session, size_t index, const char** name,
                                 ulna_tensor* type) {
  return guarded([&] { ulna::describe(given(session, "session").session.outputs(), index, name, type); });
}

ulna_status ulna_run_into(const ulna_session* session, const ulna_tensor* inputs, size_t input_count,
                          const ulna_tensor* outputs, size_t output_count) {
  return guarded([&] {
    given(session, "session")
        .session.run(ulna::borrow(inputs, input_count), ulna::borrow(outputs, output_count));
  });
}

ulna_status ulna_run(const ulna_session* session, const ulna_tensor* inputs, size_t input_count,
                     ulna_outputs** outputs) {
  return guarded([&] {
    given(outputs, "outputs") = nullptr;
    ulna_outputs results{given(session, "session").session.run(ulna::borrow(inputs, input_count)), {}};
    for (const ulna::Tensor& tensor : results.tensors)
      results.views.push_back(ulna::abi::view_of(tensor.type(), tensor.bytes().data()));
    *outputs = new ulna_outputs(std::move(results));
  });
}

const ulna_tensor* ulna_output(const ulna_outputs* outputs, size_t index) {
  return outputs != nullptr && index < outputs->views.size() ? &outputs->views[index] : nullptr;
}

void ulna_free_outputs(ulna_outputs* outputs) { delete outputs; }

ulna_status ulna_reset_state(ulna_session* session) {
  return guarded([&] { given(session, "session").session.reset_state(); });
}
