// Letting go of the GIL, and taking it, on threads that may outlive the interpreter.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <memory>

namespace ulna::python {

/// Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding its stack, which
/// aborts the process at the first destructor. Such a thread sleeps here instead, as it does in later
/// versions.
template <typename Function>
auto sleeping_at_exit(const Function& take_gil) noexcept {
  try {
    return take_gil();
  } catch (...) {
    for (;;) pause();
  }
}

template <typename Function>
auto without_gil(const Function& function) {
  const auto restore = [](PyThreadState* state) { sleeping_at_exit([&] { PyEval_RestoreThread(state); }); };
  const std::unique_ptr<PyThreadState, decltype(restore)> saved(PyEval_SaveThread(), restore);
  return function();
}

class HeldGil {
 public:
  HeldGil() = default;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = sleeping_at_exit([] { return PyGILState_Ensure(); });
};

}  // namespace ulna::python
