// One pool of workers for the whole process.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace ulna {

/// Calls `task(index, thread)` for every index below `count`, on at most `threads` threads, and returns when
/// all are done. `thread` is below `threads`, and no two calls that overlap in time share one. `task` must
/// not throw.
///
/// Each thread starts on its own run of indices, so consecutive calls that split alike find their data in
/// the same core's cache, and then helps the others. The caller works too and waits only for workers that
/// have begun, so neither a busy pool nor a fork can hang it.
void parallel_for(std::int64_t count, int threads, FunctionRef<void(std::int64_t index, int thread)> task);

}  // namespace ulna
