// Runs that let go of the GIL: in the calling thread, or queued.
#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <optional>

#include "ulna/error.h"
#include "ulna/session.h"

namespace ulna::python {

/// A `ulna.Error`.
nanobind::object to_exception(const Error& error);

/// Inputs that the session does not take as it is, for their number or their shapes, go to the session that
/// its
/// `_variant_for` gives.
nanobind::list run(nanobind::pointer_and_handle<Session> self, const nanobind::args& values,
                   const std::optional<nanobind::list>& out, std::optional<double> timeout);

/// One thread sets it to stop the runs of others.
struct Flag {
  std::atomic<bool> is_set = false;
};

/// As `run`, but it gives up once `stop` is set.
nanobind::list run_until(nanobind::pointer_and_handle<Session> self, const nanobind::tuple& values,
                         const Flag& stop);

/// Queues a run on copies of the inputs, and returns a function that stops it. One of Ulna's threads calls
/// `done` with the list of outputs or an exception.
nanobind::object submit(const Session& session, const nanobind::tuple& values, Priority priority,
                        std::optional<double> timeout, nanobind::callable done);

/// For when the interpreter exits, after which no other thread may take the GIL.
void stop_submitted_runs();

}  // namespace ulna::python
