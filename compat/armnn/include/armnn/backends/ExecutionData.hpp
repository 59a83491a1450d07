#pragma once

#include "armnn/backends/WorkingMemDescriptor.hpp"
