#include "runs.h"

#include <pthread.h>

#include <atomic>

#include "arrays.h"
#include "gil.h"
#include "ulna/unstable/printable.h"
#include "ulna/unstable/report.h"

namespace ulna::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

std::atomic<int> submitted_runs = 0;
std::atomic<bool> is_exiting = false;
// A child of a fork has none of its parent's queue.
[[maybe_unused]] const int forgets_runs = pthread_atfork(nullptr, nullptr, [] { submitted_runs = 0; });

const char* name_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_model: return "invalid_model";
    case ErrorKind::unsupported: return "unsupported";
    case ErrorKind::invalid_argument: return "invalid_argument";
    case ErrorKind::limit: return "limit";
    case ErrorKind::device: return "device";
    case ErrorKind::io: return "io";
    case ErrorKind::cancelled: return "cancelled";
  }
  return "";
}

Clock::time_point deadline_after(std::optional<double> seconds) {
  // Any more would overflow the clock.
  constexpr double for_ever = 1e9;
  if (!seconds || *seconds >= for_ever) return Clock::time_point::max();
  if (!(*seconds >= 0)) throw Error(ErrorKind::invalid_argument, "timeout must be 0 seconds or more");
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
}

/// Lets Python's signal handlers run during a long run, so that Ctrl-C stops it.
class SignalWatch {
 public:
  /// If so, the handler's exception is set.
  bool has_raised() {
    const std::chrono::nanoseconds now = coarse_time();
    if (next_look_ == std::chrono::nanoseconds::zero()) next_look_ = now + interval;
    if (now < next_look_) return false;
    // Only the main thread hears signals, so the others need not wait for the GIL.
    if (gettid() != getpid()) {
      next_look_ = std::chrono::nanoseconds::max();
      return false;
    }
    const HeldGil held;
    const bool raised = PyErr_CheckSignals() != 0;
    next_look_ = coarse_time() + interval;
    return raised;
  }

 private:
  /// It is read before every step, and the exact clock would take a fifth of a tiny model's time.
  static std::chrono::nanoseconds coarse_time() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  }

  static constexpr std::chrono::milliseconds interval{90};
  std::chrono::nanoseconds next_look_{};
};

nb::list to_arrays(std::vector<Tensor> tensors) {
  nb::list arrays;
  for (Tensor& tensor : tensors) arrays.append(to_array(std::move(tensor)));
  return arrays;
}

void pass_on_warning(const Session& session) {
  if (const std::optional<std::string> warning = unstable::take_warning(session))
    call(imported("warnings", "warn"), to_text(unstable::printable(*warning)),
         nb::handle(PyExc_RuntimeWarning));
}

/// The arrays, or the exception that stands in their place.
nb::object outcome_of(std::vector<Tensor> outputs, const std::exception_ptr& thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
    return to_arrays(std::move(outputs));
  } catch (const Error& error) {
    return to_exception(error);
  } catch (const nb::python_error& error) {
    return nb::borrow(error.value());
  } catch (const std::bad_alloc&) {
    return nb::handle(PyExc_MemoryError)();
  } catch (const std::exception& error) {
    return nb::handle(PyExc_RuntimeError)(to_text(error.what()));
  }
}

struct Request {
  std::optional<nb::list> out = {};
  std::optional<double> timeout = {};
  const Flag* stop = nullptr;
};

nb::list run_borrowed(const Session& session, const BorrowedArrays& inputs, const Request& request) {
  SignalWatch watch;
  const RunOptions options{
      .deadline = deadline_after(request.timeout), .should_stop = [&watch, stop = request.stop] {
        return (stop != nullptr && stop->is_set) || has_interpreter_ended() || watch.has_raised();
      }};
  try {
    std::vector<Tensor> results;
    if (request.out) {
      const BorrowedArrays outputs(session.outputs(), *request.out);
      without_gil([&] { session.run(inputs.tensors(), outputs.tensors(), options); });
    } else {
      results = without_gil([&] { return session.run(inputs.tensors(), options); });
    }
    pass_on_warning(session);
    return request.out ? *request.out : to_arrays(std::move(results));
  } catch (const Error&) {
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    throw;
  }
}

bool has_shape_of(const Tensor& tensor, const Port& port) {
  const auto suits = [](std::int64_t size, std::int64_t wanted) { return wanted == any || size == wanted; };
  return !port.type.shape.has_rank() || std::ranges::equal(tensor.shape(), port.type.shape, suits);
}

nb::list run_on_variant(nb::pointer_and_handle<Session> self, const nb::tuple& values,
                        const Request& request) {
  const std::span<const Port> ports = self.p->inputs();
  const bool may_override = values.size() == 1 && nb::isinstance<nb::dict>(values[0]) &&
                            nb::borrow<nb::dict>(values[0]).size() > ports.size();
  if (!may_override) {
    const BorrowedArrays inputs(ports, values);
    // A session that Python made for its own use has no variants, and refuses wrong shapes when it runs.
    if (std::ranges::equal(inputs.tensors(), ports, has_shape_of) || !nb::hasattr(self.h, "_variant_for"))
      return run_borrowed(*self.p, inputs, request);
  }
  const nb::object variant = call(nb::object(self.h.attr("_variant_for")), values);
  const auto& session = nb::cast<const Session&>(variant);
  return run_borrowed(session, BorrowedArrays(session.inputs(), values), request);
}

}  // namespace

nb::object to_exception(const Error& error) {
  return call(imported("ulna._types", "Error"), to_text(error.what()), name_of(error.kind()));
}

nb::list run(nb::pointer_and_handle<Session> self, const nb::args& values, const std::optional<nb::list>& out,
             std::optional<double> timeout) {
  return run_on_variant(self, values, {out, timeout});
}

nb::list run_until(nb::pointer_and_handle<Session> self, const nb::tuple& values, const Flag& stop) {
  return run_on_variant(self, values, {.stop = &stop});
}

nb::object submit(const Session& session, const nb::tuple& values, Priority priority,
                  std::optional<double> timeout, nb::callable done) {
  pass_on_warning(session);
  const BorrowedArrays borrowed(session.inputs(), values);
  std::vector<Tensor> inputs;
  for (const Tensor& input : borrowed.tensors())
    inputs.push_back(Tensor::copy_of(input.type(), input.bytes()));
  if (is_exiting) throw Error(ErrorKind::cancelled, "the interpreter is exiting");

  const std::stop_source stop;
  const RunOptions options{stop.get_token(), deadline_after(timeout), [] { return is_exiting.load(); },
                           priority};
  // The callback is destroyed without the GIL, so it lets go of `done` itself. It cannot start to before this
  // thread has let go of the GIL.
  session.run_async(
      std::move(inputs), options,
      [handle = nb::handle(done)](std::vector<Tensor> outputs, const std::exception_ptr& error) {
        {
          const HeldGil held;
          const nb::object function = nb::steal(handle);
          try {
            function(outcome_of(std::move(outputs), error));
          } catch (nb::python_error& failure) {
            failure.discard_as_unraisable(function);
          }
        }
        --submitted_runs;
        submitted_runs.notify_all();
      });
  done.release();
  ++submitted_runs;
  return nb::cpp_function([stop] { stop.request_stop(); });
}

void stop_submitted_runs() {
  is_exiting = true;
  const nb::gil_scoped_release released;
  while (const int count = submitted_runs) submitted_runs.wait(count);
}

}  // namespace ulna::python
