// Where it was before 22.02.
#pragma once

#include "armnn/backends/WorkloadData.hpp"
