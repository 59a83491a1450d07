// The whole public C++ API.
#pragma once

#include "ulna/error.h"      // IWYU pragma: export
#include "ulna/graph.h"      // IWYU pragma: export
#include "ulna/limits.h"     // IWYU pragma: export
#include "ulna/load.h"       // IWYU pragma: export
#include "ulna/opencl.h"     // IWYU pragma: export
#include "ulna/operators.h"  // IWYU pragma: export
#include "ulna/options.h"    // IWYU pragma: export
#include "ulna/session.h"    // IWYU pragma: export
#include "ulna/tensor.h"     // IWYU pragma: export
#include "ulna/types.h"      // IWYU pragma: export
#include "ulna/version.h"    // IWYU pragma: export
