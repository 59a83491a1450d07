// Arm NN's C++ API, on Ulna. docs/migrating-from-armnn.md says what differs.
#pragma once

#include "armnn/BackendHelper.hpp"
#include "armnn/BackendId.hpp"
#include "armnn/Descriptors.hpp"
#include "armnn/Exceptions.hpp"
#include "armnn/INetwork.hpp"
#include "armnn/IRuntime.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/Logging.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/Optional.hpp"
#include "armnn/QuantizedLstmParams.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/Utils.hpp"
#include "armnn/Version.hpp"
