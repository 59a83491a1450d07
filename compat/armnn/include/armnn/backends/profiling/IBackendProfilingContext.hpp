#pragma once

#include "armnn/profiling/ILocalPacketHandler.hpp"
